"""The spaCy components, their extensions, and the way from a Doc to the stages and back."""
