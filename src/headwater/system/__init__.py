"""What both sides of the process boundary need of the operating system."""
