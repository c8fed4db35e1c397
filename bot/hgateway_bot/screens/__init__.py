"""What people see: cards, forms, Details and the inbox, each drawn from the record."""
