"""What the table formats share: parsing, and finding what each column is for."""
