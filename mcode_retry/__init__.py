"""The mcode-retry command."""

__version__ = "0.1.0"
