"""The membership audit: which records was this model trained on?"""
