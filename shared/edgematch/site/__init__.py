"""Running a site: rules as text, people in bulk, and attendance."""
