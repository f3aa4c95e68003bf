# No assertion: every mention counts as affirmed.
kind: none
