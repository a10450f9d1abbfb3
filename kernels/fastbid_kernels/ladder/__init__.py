"""Ladders: `N` experts that bid `base + span·i/N`, weighed without visiting each of them.

In a round the experts that earn anything form one range of `i`, and earn an amount linear in `i`. A trial
starts in closed form (`pieces`), and moves to `blocks` for good once its ranges have had too many ends.
"""
