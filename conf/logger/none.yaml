# No tracker. Tables are made from the run folders in any case.
kind: none
