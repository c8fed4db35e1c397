"""What a request says and asks, as plain data for the bot and the console. Not a public API."""
