"""Grey levels, resizing and filtering, for any picture."""
