"""Loading and running models: translation models, encoders and task heads. No spaCy here."""
