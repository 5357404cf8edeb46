"""What runs inside mcode's hook runner. Standard library only."""
