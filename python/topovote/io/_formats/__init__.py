"""One module for each family of formats, and the table of what each can hold."""
