"""What turns an architecture into a zoo entry: recipes and schedules."""
