"""Finding secrets, copying a value without them, and putting them back."""
