"""The kinds of translator: a model, a chat model or a function; and what they have replied."""
