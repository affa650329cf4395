"""One module or folder for each name that `--apply` takes."""
