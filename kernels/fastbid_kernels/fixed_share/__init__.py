"""The kernels of FixedShare.

Weights are not normalised. A round multiplies each by `exp(rate·reward)`, and then all get the same amount,
`share/(1 − share)` of their mean. Those amounts are summed in one number, `added`, which is part of every true weight.
So experts who earn nothing in a round are not updated at all.
"""
