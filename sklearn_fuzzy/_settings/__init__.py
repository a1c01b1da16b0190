"""Options of the workflows, validated before any data is read."""
