# The Spanish assertion rules. docs/reference/assertion.md explains each list.
es:
  words:
    and: [y, e]
    or: [o, u, ni, /]
    count: [<number>, un, una, dos, tres, cuatro, cinco, seis, siete, ocho, nueve, diez, varios, unos, muchos]
    history: [antecedente, antecedentes, historia, historial]
    separator: [':', '-', '=', '?', '\|']
    stop: [<end>, ',', ., ;, '\|', '\)', '<finding> <separator>']
    negative: [negativo, negativa, negativos, negativas]
    excluded: [descartado, descartada, descartados, descartadas]
    suspected: [sospechado, sospechada, sospechados, sospechadas, presunto, presunta, posible, dudoso, dudosa]
    previous: [previo, previa, previos, previas, antiguo, antigua, antiguos, antiguas, resuelto, resuelta, pasado, pasada]
    known: [conocido, conocida, conocidos, conocidas]
    month: [enero, febrero, marzo, abril, mayo, junio, julio, agosto, septiembre, octubre, noviembre, diciembre]
    date: ['(el|el año|) <year>', <month> (de|del|) <year>]
    # Verbs whose object is absent when they are negated. That is not so in "no cedía el dolor".
    finds: [encontramos, encontró, encontraron, hallamos, halló, detectó, detectaron, detectamos, objetivamos, objetivaba,
      evidenciamos, evidenciaba, evidenciaron, mostraban, mostrando, revela, revelaba, revelaron, demuestra, demostraron,
      palpamos, identificó, identificamos, manifiesta, manifestaba, manifestó, padece, padecía, padecer, padezca, padezcan,
      sufre, sufría, sufrió, sufrir, tener, tenga, tengan, tienen, tenían, presente, presenten, presentaban, presentaron,
      haber, haya, hayan, habiendo, habían, existiendo, existían, existió, exista, existan, desarrolló, aparecieron,
      apareció, recuerda, recordaba, reconoce, notó, experimentó, asociando, asoció, constaban, estar, impresiona de,
      acompañado de, acompañada de, (llegó|volvió|vuelve) a (presentar|tener|desarrollar|sufrir)]
    says: [refiere, refieren, refería, refirió, comenta, comentan, relata, cuenta, explica, aqueja, describe, dice]
    presents: [acude, acudió, acuden, ingresa, ingresó, ingresado, ingresada, consulta por, consultó, remitido, remitida,
      derivado, derivada, traído, traída]
    # The answers of a form, and the labels of a line in which a dash is a minus.
    answer_yes: [sí, s]
    answer_no: [no, n, niega, nunca, ninguno, ninguna, ausente, ausentes, <negative>, n/a, no aplica, no procede]
    answer_unknown: [desconocido, desconocida, se desconoce, no sabe, no consta, ns/nc, s/n, sí/no]
    review: [síntomas, revisión por sistemas, anamnesis por aparatos, exploración]
    # After one of these, a family history on the line of its heading is complete.
    nothing_to_report: [no, ninguno, niega, negativos, negados, desconocidos, n/a, sin (interés|importancia|relevancia),
      no (relevantes|refiere|constan|conocidos|de interés), sin antecedentes (de interés|)]
    # These may come before the trigger of a given span.
    opener: [paciente, el, la, un, una, con, su, tiene, presenta, y, ':']
    risks: [riesgos, riesgos y (beneficios|complicaciones), posibles (complicaciones|efectos (secundarios|adversos))]
    help: [al <number>, a (urgencias|emergencias|una ambulancia), (a|con) su médico, al (médico|hospital)]
    relative: [madre, padre, padres, su papá, la mamá (tiene|tuvo|padece), hermano, hermana, hermanos, hermanas, hijo, hija, hijos, hijas, abuelo,
      abuela, abuelos, tío, tía, tíos, tías, primo, prima, primos, sobrino, sobrina, nieto, nieta, esposo, esposa, marido,
      pareja, su mujer, familiares, un familiar, progenitores, conviviente, convivientes, compañero, compañera, donante]

  # These end the scope of every trigger.
  until: [pero, aunque, sino, sin embargo, no obstante, mientras que, si bien, 'sí (,|.|<end>)',
    aunque sí, pero sí (de|con|) <finding>]

  # These hold a trigger or the end of a scope, and are neither.
  ignore:
    - (sin|no hay|no hubo|no presenta) (clara|) (cambios|mejoría|aumento|respuesta|alivio|empeoramiento|resolución|causa)
    - sin (duda|éxito|contraste|tratamiento|interés)
    - no (solo|solamente|necesariamente)
    - con (o|y|/) sin
    - (o|u) no
    - (gram|triple|falso|coagulasa|rh) <negative>
    - (compatible|compatibles|asociado|asociada|relacionado|relacionada|junto) con
    - '(siguientes|síntomas|de|como) :'
    - historia (clínica|actual|natural)
    - historia de <count> (horas|días|semanas|meses|años)
    - desde hace (<count>|) (años|meses)
    - (día|días|semana|semanas|mes|meses|horas) <previous>
    - (por|según|con|a|de) (su|sus|la|el|los|) <relative>
    - (padres|hermanos|progenitores) (sanos|consanguíneos|no consanguíneos)
    - (hijo|hija|madre|padre) de
    - factores de riesgo
    - (afectado|afectada|afectados|afectadas) por
    - (aunque sí|pero sí (de|con|) <finding>)
    - <history> (personales|médicos|patológicos|familiares|) (de interés|relevantes|destacables)
    - (sin|no) (conseguir|lograr|especificar|se consigue|se logra|se consiguió|se logró)
    - (previo|previa) (a|al)
    - (<says>|notar|observar|notaron|observan|refieren) (su|sus|la|el|los) <relative>
    - (madre|padre) de <count> (hijo|hija|hijos|hijas)
    - (ni|o|y) familiares (de interés|relevantes|destacables)
    - (célula|células|solución) madre
    - no (controlado|controlada|controlados|tratado|tratada|complicado|complicada|especificado|especificada|filiado|filiada|irradiado|productiva|invasivo|invasiva)
    - no (resecable|operable|curable|reciente|disponible)
    - ', <finding> (,|.|<end>|<and>|<or>)'
    - \(+\)
    - <separator> (sí|presente|positivo|positiva) <stop>
    - (lo antes|si es|fue|es|era|siendo) posible
    - (causa|origen|etiología|bien|también) <known>
    - (una|de) pareja (no|sana|joven|consanguínea)
    - (primer|primera|segundo|segunda|tercer|tercera|único|única) (hijo|hija)
    - <relative> (y|e) (padece|presenta|consulta|acude)

  # These headings end the section before them, and set no flag.
  headings:
    - (enfermedad|historia|proceso|padecimiento|situación) actual
    - motivo de (consulta|ingreso)
    - (exploración|examen) (física|físico|clínica|)
    - (pruebas|exploraciones) complementarias
    - (juicio clínico|impresión diagnóstica|diagnóstico|diagnósticos|diagnóstico principal|anamnesis|historia clínica)
    - (evolución|tratamiento|tratamiento habitual|medicación|plan|recomendaciones|analítica|hallazgos|conclusión|resumen)
    - criterios de (inclusión|exclusión)

  negated:
    before:
      - no (se|<finding>|hay|había|hubo|existe|existen|existía|ha|han|signos|datos|evidencia|otros|otras|otra|síntomas|asocia|asociaba|consta|constan|debe|deben|reveló|evidenció|objetivó|demostró|aqueja|aquejaba|observamos|apreciamos|muestran|mostraba|mostraron|tuvo|presentan|presentando|observándose|apreciándose|evidenciándose)
      - no <finds>
      - no (fue posible|se (pudo|logró|consiguió)) (demostrar|detectar|objetivar|identificar|evidenciar|confirmar)
      - (en ningún momento|nunca|tampoco) (se|ha|había|) (presenta|presentó|presentaba|presentado|<says>)
      - (permitió|permitieron|permite|permitiendo|pudo|pudimos) (descartar|excluir)
      - tras descartar
      - (se excluyó|se excluyeron|descartamos|descartaba|descartaban)
      - sin (signos|datos|evidencia|evidencias|síntomas|presencia|clínica) de
      - no (puso|pone|pusieron) de manifiesto
      - (no hay|sin) (evidencia|datos|signos) de que
      - (inexistencia de|<negative> en la prueba de|prueba <negative> de|no (ser|es|era) (portador|portadora) de|no (esté|estén|aparecen|aparece))
      - (nunca|jamás|tampoco|ningún|ninguna|ninguno)
      - (niega|niegan|negó|negaba|negando)
      - (ausencia|libre|libres|exento|exenta|carece) de
      - (fue|fueron|es|son|resultó|resultaron|siendo|) <negative> (para|a|frente a)
      - (se|) (descarta|descartan|descartó|descartaron|descartando|descartándose|descarte|<excluded>)
      - (no|sin|ni|niega) (se|) (ha|han|había|) (presenta|presentaba|presentó|presentado|presentar|tiene|tenía|tenido|<says>|observa|observan|observó|aprecia|aprecian|muestra|mostró|evidencia)
      - '\(-\)'
    before_until_comma: [sin, ni, sin haber (presentado|tenido)]
    near_before: [no, excluyendo, (distinto|distinta) (de|del), en lugar de, en vez de]
    after:
      - (fue|fueron|es|son|resultó|resultaron|siendo|quedó|queda) (<negative>|<excluded>)
      - (está|están|estaba|estaban) (ausente|ausentes)
      - (se descartó|se descartaron|se descarta|ha sido <excluded>) <stop>
    just_after:
      - (<negative>|<excluded>|ausente|ausentes)
      - '\(-\)'
      - <separator> (no|niega|ninguno|ninguna|nunca|ausente|ausentes|<negative>) <stop>
      - no (<end>|.)
    until:
      - (;|excepto|salvo|(a|con) (la|) excepción (de|del)|aparte de|a pesar de|pese a|solo|únicamente|además de)
      - (porque|ya que|debido a|por lo que|dado|dada|hasta|mientras|según)
      - (que|quien|cual|cuyo|cuya|donde|:|actualmente|ahora|el paciente|la paciente)
      - (<says>|<presents>|presenta|presentaba|presentó|presentando|persiste|persistía|destaca|destacaba|+|\(+\)|[x]|☑|☒)
      - (,|y) (con|su|sus|se|tiene|tenía|es|está|fue|muestra|mostró|observándose|apreciándose|comienza|inicia|continúa|sí|en)
      - (,|y) (mostraba|refiriendo|manteniéndose|manteniendo|encontrándose|evidenciándose|objetivándose|mostrando|siendo|estando|quedando)
      - '(,|y) <finding> (:|presente)'
    until_unless_or:
      - ','
      - <and> (un|una|el|la|los|las|leve|buen|buena|<history>)
      - <and> <finding> (leve|moderado|moderada|de|en|bilateral)
      - (de|a|en) (su|sus)
    until_next_item: [con, por, para, tras, después de, desde, durante, cuando]

  historical:
    before:
      - <history> (personales|médicos|patológicos|quirúrgicos|previa|previos|) (de|)
      - <history> (familiar|familiares) (de|)
      - <history> (personal|personales) (<and>|<or>) (familiar|familiares) (de|)
      - (ap|diagnóstico previo de|episodio previo de|episodios previos de|historia previa)
      - (intervenido|intervenida|operado|operada) (de|por)
      - (padeció|(había|haber|haya|hayan) (tenido|padecido|sufrido|presentado))
      - (había sido|fue|) (diagnosticado|diagnosticada) (previamente|hace <count> (años|meses)|en <date>) de
      - (previamente|había sido) (diagnosticado|diagnosticada|tratado|tratada) (de|por)
      - (en seguimiento|en tratamiento crónico) por
      - (en <date>|a los <count> años (de edad|)|a la edad de <count> años) (,|) (fue (diagnosticado|diagnosticada|intervenido|intervenida)|se le diagnosticó|sufrió|tuvo)
      - <start> <count> años (antes|atrás)
      - (en la infancia|en el pasado|hace <count> años)
    near_before: [<previous>, ex, (desaparición|resolución) (de|del)]
    after:
      - (en la infancia|en su infancia|en la juventud|en el pasado|de niño|de niña|en remisión)
      - hace (<count>|más de <count>|) (año|años|meses)
      - (en|desde) <date>
      - (<known>|desde la infancia|a los <count> años (de edad|<stop>)|<count> años (antes|atrás))
      - (durante|en) el (último año|año anterior|año previo)
      - en los (últimos <count> (años|meses)|<count> (años|meses) (anteriores|previos))
    between: ['<number> años (de edad|) (,|con|diagnosticado|diagnosticada|afecto|afecta)']
    between_and: ['(que|quien) (es|fue|) (<presents>|consulta|presenta|presentó|comienza|comenzó)', <presents>]
    just_after: [<previous>, previamente, '\( <year> \)', ya <previous>]
    until:
      - (<presents>|actualmente|ahora|hoy|actual|en la actualidad|reciente|recientemente|desde hace)
      - (que|quien|y|,) (presenta|presentó|presentaba|consulta|comienza|comenzó|inicia|inició|debuta|desarrolla|desarrolló|<says>)
      - ; (el|la|se|en|no|presenta|<says>)
      - (en|durante|) (los|las|la) (últimos|últimas|última) (<count>|) (días|horas|semana)
      - (de evolución|se (solicita|solicitó|realiza|realizó|decide|decidió)|es (valorado|valorada|atendido|atendida))
    headings:
      - antecedentes (personales|médicos|patológicos|quirúrgicos|médico quirúrgicos|personales patológicos|de interés|)
      - (ap|app|alergias|hábitos tóxicos|historia social)
      - (antecedentes (familiares|heredofamiliares)|historia familiar|af|ahf)
    section_until: [<start> (actualmente|ahora|hoy), <presents>, (a|en) la exploración]

  hypothetical:
    before:
      - (si|en caso de|ante la aparición de|por si)
      - (sospecha|sospechas|posibilidad|probabilidad|riesgo|riesgos|indicios|prevención|profilaxis|cribado|despistaje) (clínica|clínicos|diagnóstica|previa|inminente|elevado|alto|) (de|del)
      - (se sospecha|se sospechó|sospechando|sospechándose|sugiere|sugieren|sugería|diagnóstico diferencial)
      - (sugestivo|sugestiva|sugestivos|sugestivas|sugerente|sugerentes|sospechoso|sospechosa) de
      - (para|a|) descartar
      - no (se|) (puede|pudo|permite|pudiendo|es posible) (descartar|excluir)
      - no (es|siendo) descartable
      - (no (se|) (descarta|descartan|descarte|descartó|excluye)|sin (poder|) descartar)
      - (podría|podrían|pudiera|puede|pueden|pueda|puedan) (ser|tratarse de|corresponder a|causar|producir|provocar|aparecer|presentar)
      - (conocido|confirmado) o <suspected> de
      - (vigilar|prevenir|evitar)
      - (explica|explican|explicó|explicaron|explicados|comentan|informa de|informado de|informada de|acepta|comprende|entiende) (los|las|) <risks>
      - <risks> (explicados|comentados|informados|incluyen|como|:)
      - <risks> (,|) (incluyendo|incluidos|entre ellos|tales como)
      - (llame|llamar|acuda|acudir|acudirá|vuelva|volver|consulte|consultar|avise|avisar) (<help>|) (de inmediato|) ante
      - (llame|acuda|vuelva|consulte|avise|<start> (llamar|acudir|volver|avisar)) <help> (de inmediato|) por
      - (sospecha o (evidencia|diagnóstico|confirmación)|diagnóstico (de presunción|presuntivo|de sospecha)) de
    near_before: [<suspected>, posibles, posiblemente, potencialmente, quizá, quizás, versus, vs, ¿]
    after:
      - no (se|) (puede|pudo) (descartar|descartarse|excluir) <stop>
      - (a|por|pendiente de) descartar <stop>
      - no <excluded>
      - (,|) (conocido|conocida|confirmado|confirmada) o <suspected>
    just_after: [<suspected>, '?', versus, vs]
    until:
      - (;|que (confirma|confirmó|muestra)|porque|ya que|debido a|por lo que|dado|dada|<presents>|en (pacientes|participantes|personas|sujetos|mujeres|hombres|niños|adultos)|se confirmó|mostró)
      - (,|y) (debe|deberá|se|iniciar|tomar)
      - (se (realiza|realizó|solicita|solicitó|solicitaron|inicia|inició|decide|decidió|remite|confirma|practica|practicó|indica|indicó)|donde|la cual|evidenciándose|estando|además)
    until_unless_or: [con]
    headings: [diagnóstico diferencial, (signos|síntomas) de alarma]

  other_person:
    before:
      - <relative>
      - <history> (familiar|familiares) (de|)
      - (con|de|a) (su|sus|) <relative> (,|) (que|quien)
      - (hijo|hija) de (madre|padre|padres) con
      - contacto con (<finding>|(un|una|) (paciente|pacientes|persona|personas|enfermo|enfermos|caso|casos|niño|niños))
      - (madre|padre) de <number> años
    after:
      - en (su|sus|la|el|un|una|dos|ambos|) <relative>
      - en (la|su) familia
    just_after: ['\( <relative>', '(-|:) <relative> <stop>']
    until:
      - (;|(el|la|nuestro|nuestra) paciente|el recién nacido|el neonato|el receptor|el niño|la niña|el lactante|personales|ella)
      - <history> personales (de|)
      - (referían|refirieron|relatan|apreciaron|acudieron|consultaron|que (comenzó|comienza|consulta))
      - (<says>|<presents>|niega|niegan|nota|notó|notan|notaron|observa|observó|observaron|trae|traen|consultan)
      - (lo|la|le) (encontró|encuentra|encuentran|encontraron|ve|vio|lleva|llevó|acompaña)
      - (al nacer|al nacimiento|(a|en) la exploración)
    headings: [(antecedentes (familiares|heredofamiliares)|historia familiar|af|ahf)]
    section_until: [<start> (actualmente|ahora|hoy), <presents>, (a|en) la exploración, <start> (el|la) paciente]
