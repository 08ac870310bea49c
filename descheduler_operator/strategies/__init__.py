"""The plugins that a profile can name. Most are a concern with the user's arguments; `plugins.py` lists them."""
