"""Turn expression and clinical tables into a checked cohort."""
