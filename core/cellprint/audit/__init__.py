"""How well the traces of one period can be linked to the profiles of the period before, and what would change that."""
