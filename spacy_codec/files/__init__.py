"""Files in and out, whatever they hold."""
