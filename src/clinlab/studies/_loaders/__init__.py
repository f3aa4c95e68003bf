"""How each kind of model folder is opened: one module for each `kind` that a `clinlab.json` can name.

The package's name starts with an underscore so that it is not taken for a study.
"""
