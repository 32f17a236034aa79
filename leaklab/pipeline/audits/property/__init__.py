"""The property audit: how common is a property in the training data?"""
