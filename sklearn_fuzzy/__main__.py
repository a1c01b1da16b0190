"""``python -m sklearn_fuzzy`` is the ``sklearn-fuzzy`` command."""

from .cli import main

if __name__ == "__main__":
    main(prog_name="sklearn-fuzzy")
