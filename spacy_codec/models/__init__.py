"""Translation models: loading, language codes, translating and scoring. No spaCy here."""
