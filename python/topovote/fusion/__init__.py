"""The votes on members that are in memory. `topovote.methods` is their public face."""
