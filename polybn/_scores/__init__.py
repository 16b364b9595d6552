"""What each score is: its parameters, its properties and its plain formula."""
