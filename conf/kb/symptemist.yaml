# The SNOMED CT gazetteer that comes with SympTEMIST, found under data.root.
kind: symptemist
