"""`topovote evaluate`, short of printing: members and votes scored against the truth."""
