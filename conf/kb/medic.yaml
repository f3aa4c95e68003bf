# MEDIC of 6 July 2012, which holds every id in NCBI Disease.
kind: medic
