# The grammatical words of each language, in lower case. A language that is not here is matched without them.
#
# ignored:       may come and go between the words of a name
# conjunctions:  join the items of a list
# relations:     belong to the word after them, so reordering must keep the two together
# negations:     are relations that no learnt rule may add, remove or replace
# prefixes:      negate the name that follows, so that it is no mention of its concept
# modifiers:     may stand inside a name without changing its concept
# fillers:       say in a classification that a detail is unknown, and are not written in notes; _ stands for a space
# aspects:       are such details, and go with their filler: "of unspecified site"
# wordings:      pairs of a classification's wording and the one that notes have
# unstemmed:     endings that the stemmer would remove although they change the meaning: retinitis is not retinal
# endings:       pairs of endings of one word's forms; more are learnt from the terminology

english:
  ignored: the an of in on at his her their its both is are was were been being appear appears appeared became
  conjunctions: and or nor &
  relations: to from with by for after before during than into but which that who
  negations: no not non without never neither
  prefixes: non anti
  modifiers: >-
    a left right bilateral unilateral mild moderate severe slight marked very mildly moderately severely slightly
    markedly significantly profoundly relatively somewhat rather quite also bilaterally diffusely grossly extremely
  fillers: unspecified nos not_specified not_otherwise_specified not_elsewhere_classified
  aspects: site sites part parts type cause origin organism severity side nature degree
  wordings: malignant_neoplasm/cancer
  unstemmed: itis
  endings: a/c y/ic sis/tic sia/tic ism/ic um/al um/ar us/al /l a/ae us/i um/a is/es ding/sion
spanish:
  ignored: el la los las un una de del en al su sus ambos ambas es son era eran está están estaba estaban
  conjunctions: y e o u ni
  relations: con por para tras desde hacia durante
  negations: "no sin nunca"
  prefixes: anti
  modifiers: a izquierdo izquierda derecho derecha bilateral leve moderado moderada grave intenso intensa muy
  fillers: saí neom no_especificado no_especificada
  endings: a/co a/ca sis/tico sis/tica
french:
  ignored: le la les un une de du des au aux en dans son sa ses est sont était
  conjunctions: et ou ni
  relations: avec par pour après vers
  negations: non sans pas
  prefixes: non anti
  modifiers: gauche droit droite bilatéral bilatérale léger légère sévère très
  fillers: sai
german:
  ignored: der die das des dem den ein eine einer eines im in am an von vom ist sind war waren
  conjunctions: und oder sowie
  relations: mit nach durch bei zu zum zur
  negations: nicht ohne kein keine keinen
  prefixes: nicht anti
  modifiers: linken rechten linke rechte links rechts beidseits leicht stark sehr
italian:
  ignored: il lo la gli le un una di del dello della dei degli delle in nel nella al alla sono era
  conjunctions: e ed o
  relations: con da per dopo
  negations: non senza
  prefixes: anti
  modifiers: sinistro sinistra destro destra bilaterale lieve grave molto
portuguese:
  ignored: o os as um uma de do da dos das em no na nos nas são era
  conjunctions: e ou nem
  relations: com por para após
  negations: não sem
  prefixes: anti
  modifiers: a esquerdo esquerda direito direita bilateral leve grave muito
dutch:
  ignored: de het een van in aan op is zijn was waren
  conjunctions: en of
  relations: met na door naar bij
  negations: niet zonder geen
  prefixes: niet non anti
  modifiers: linker rechter links rechts licht ernstig zeer
