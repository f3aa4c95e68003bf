# Common words of clinical notes in each language, by which assertion.language=auto tells the languages apart.
# A language without rules lists no word that is common in English notes, and lists those that it shares with Spanish.
en: >-
  the and of with without no not is are was were has have had he she his her in on at to for by from or but any this that
  patient pt denies denied reports history pain negative mother father left right year years old day days if an as
es: >-
  el la los las de del al en con sin no ni que por para se su sus un una es ha fue pero desde hace tras como muy paciente
  niega refiere presenta antecedentes dolor años días madre padre fiebre izquierdo derecho
ca: el la els les de del al en amb sense no ni que es un una ha però des pacient nega refereix presenta anys dies dolor febre
cs: se na je že bez pro při nebo není jsou byl byla pacient pacientka bolest bolesti neguje
da: og ikke ingen uden af er på til det har som ved fra patienten smerter
de: >-
  der die das und mit ohne kein keine keinen keiner nicht ist sind wurde bei von im auf für eine ein einer des dem den nach
  zur zum seit patientin schmerzen verneint
fi: ja ei oli ole että ilman kanssa mutta myös potilas potilaalla kipua
fr: >-
  le la les de des du un une et est sont avec sans pas ne ni pour dans sur par que qui il elle au aux en se aucun aucune
  depuis patiente antécédents douleur fièvre
hu: az és nem hogy nincs van volt nélkül egy beteg panasz
id: dan yang tidak dengan pada dari untuk ada tanpa pasien nyeri
it: >-
  il lo la gli le di del della dei delle al alla nel nella da con senza che un una si ha sono ed nessun nessuna paziente
  nega riferisce presenta anni giorni dolore febbre
nl: de het een en van geen niet zonder zijn werd bij voor op te heeft naar pijn klachten
"no": og ikke ingen uten av er på til det har som ved fra pasienten smerter
pl: nie się na bez jest oraz przez od po że brak pacjent pacjentka ból
pt: >-
  os de da dos das em na no nas nos ao com sem não nem que por para se um uma foi há mas desde como paciente nega refere
  apresenta antecedentes dor anos dias mãe pai febre
ro: și în cu fără nu de la pe din este sunt pentru pacientul pacienta durere neagă
sv: och inte ingen inga utan av är på det har som vid från att patienten smärta
tr: ve bir ile için yok var değil bu olan hasta hastanın ağrı
