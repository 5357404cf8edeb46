"""What runs inside mcode's hook runner.

PostToolUse runs on every tool call, so this package avoids the slow imports of the standard library:
`re`, `json`, `typing`, `pathlib` and `dataclasses` each cost about as much as starting Python.
"""

PLUGIN_NAME = "mcode-retry-on-error"
