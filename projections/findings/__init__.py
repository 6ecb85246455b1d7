"""What `diagnose` reports. Each finding has a file under rules/, and diagnosis.py runs them."""
