"""The rover paper's experiments: which offline score predicts closed loop?"""
