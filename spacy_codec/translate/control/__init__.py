"""What must come through any translator: protected text, kept names, glossary terms and case."""
