"""The task `multilabel`: an example has any number of labels."""
