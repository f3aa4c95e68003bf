# MEDIC of 6 June 2017, in CTD's own layout.
kind: ctd
