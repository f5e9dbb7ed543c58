"""What ts-audit and ts-report both say about a bundle. Start reading at audit.py."""
