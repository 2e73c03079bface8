"""The translation back ends: an encoder-decoder model, a chat model, or the user's function."""
