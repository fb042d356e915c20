"""What one tenant's work costs another, and how `apply` grows with the number of tenants."""
