# The UK site's own wording. sentences.yaml explains the notation.
eye_names:
  - [RE, LE]
  - [RE, LE]
  - [RE, LE]
  - [R, L]
  - [R, L]
  - [R, L]
  - [RVA, LVA]
  - [VR, VL]
  - [right, left]
  - [Right, Left]
  - [right eye, left eye]
  - [Right eye, Left eye]
  - [R eye, L eye]
  - [Rt, Lt]
  - [OD, OS]

# Passages without an acuity, in the order in which a note has them.
before:
  - "<{clinic} clinic|{clinic} service|{clinic} follow up|Eye casualty|Virtual review|Telephone consultation|Nurse led clinic|Ward review|Post-op check>"
  - "Dear <{name}|{name}|Doctor|Colleague|Optometrist>,"
  - "<Clinic date|Seen|Date><:|> <{date}|{day}>< at {clock}|>"
  - "<Thank you for referring|I reviewed|It was a pleasure to see|I saw|Please would you see|Thanks for your letter about> this {age}<-year-old| year old|> <lady|gentleman|patient|teacher|retired nurse|lorry driver>< in the {clinic} clinic|, who has {symptom}| with {side} {diagnosis}><| today| on {date}>."
  - "<Diagnosis|Dx|Diagnoses|Problem>: <{eye} {diagnosis}|{diagnosis} {eye}|1. {diagnosis} {eye} 2. {diagnosis} {eye}>."
  - "<c/o|PC:|Complains of|Reports|Has noticed|Presented with|No> {symptom}< in the {side} eye| {eye}|>< for {wait}| x {wait}| for {n} weeks| since {month}|>."
  - "{They} <has been troubled by|describes|has become aware of|denies> {symptom}<, worse in the {side} eye| when driving at night| over the last {wait}|, which began on {day}>."
  - "<POH|Past history|Previous surgery>: {eye} {procedure} <{date}|{wait} ago|in {year}>. <Wears glasses for reading.|Lost his glasses.|No contact lens wear.|||>"
  - "<Day {n}|{wait}|{n} weeks> <after|post|following> {eye} {procedure}<.|, comfortable.|, using {drug} {n} times a day.>"
  - "<Diabetic for {n} years|Hypertensive|Fit and well|Asthma, AF on apixaban|Smokes {iop}/day>, BP {bp}<.|, HbA1c {age}.|, weight {age}.{n} kg.>< Pain {n}/10.|>"
  - "<Has had {n} injections to the {side} eye|Completed {n} courses of {drug}|Injections so far: {n}>, the last <on {day}|{wait} ago>."
  - "{measure}<, {measure}|>."
  - "<Drops|Current treatment|Meds|On><:|> {drug} <{eye}|nocte|bd|{n} hourly><, {drug}|>. <NKDA.|Allergic to penicillin.|>"
  - "<Hit in the {side} eye by a ball|Grinding metal without goggles|Fell at home|Bleach splash> <at {clock}|{wait} ago|on {day}>."
  - "{They} <did not attend on {day}|lives alone and still drives|was referred by the optician in {month}|has a family history of {diagnosis}|was born at {iop} weeks>."
after:
  - "<IOP|IOPs|Pressures|GAT|iCare><:|> <{iop}/{iop}|R {iop} L {iop}|RE {iop}, LE {iop} mmHg|{iop} and {iop}|{iop} R, {iop} L>."
  - "<The intraocular pressure was|Pressures were|The pressure is> {iop} <mmHg |><in the right eye|on the right> and {iop} <mmHg |><in the left|on the left>."
  - "<Near vision|Near|Reading|Reads><:|> <N6 R, N8 L|N5 BE|RE N10 LE N6|J2|N{n} with glasses|N{n} and N{n}>."
  - "<Vision is|VA|Binocularly|Sees|Acuity was> {like} <in each eye|BE|OU|in both eyes|with both eyes open|bilaterally|each side>."
  - "<There was no improvement with a pinhole|Pinhole did not help|No RAPD|Pupils were normal|Vision could not be tested|Vision feels unchanged|Eye movements are full>."
  - "<Ishihara|Colour plates|Colour vision> <{n}/17 RE, {n}/17 LE|R {n}/15 L {n}/15|{n}/17 in the right eye and {n}/17 in the left|{n}/13, {n}/13>."
  - "<Current glasses|Autorefraction|Focimetry|Retinoscopy|Spectacles>: <R|RE> {rx}, <L|LE> {rx}."
  - "<There is|Examination showed|I found|Slit lamp:|Dilated examination revealed> {finding} <in the {side} eye|on the {side}|{eye}><.| and {finding} in the other.|, with {finding}.>"
  - "<CDR|C/D|Cup to disc ratio|Discs> <{cup} R, {cup} L|{cup}/{cup}|{cup} and {cup}|R {cup} L {cup}|was {cup} in the right eye and {cup} in the left>."
  - "<OCT|Central thickness|CCT|CMT|RNFL> <R {microns} L {microns}|{microns} microns on the {side}|shows no fluid|{microns}/{microns}|{age}/{age}|has gone from {microns} to {microns}>."
  - "<Fields|HFA|Humphrey> <24-2|10-2> <full|stable|MD {decibels} R, {decibels} L|mean deviation {decibels} dB on the {side}|VFI {age}%>."
  - "<Axial length {length} / {length} mm|Biometry R {length} L {length}, target {decibels}|The lesion is {size} x {size} mm|Exophthalmometry {iop}/{iop}|Schirmer {n} mm R, {n} mm L|Contrast sensitivity {size}|Cover test {iop} prism dioptres|Stereopsis {age} seconds|Astigmatism {size} D>."
  - "<ESR {age}, CRP {n}|Temperature 37.{n}|GCS 15/15|Activity score {n}/12|Bloods were normal|MRI on {date} was clear|Laser: {age} shots at {size} mJ>."
  - "{measure}<, {measure}|><. {measure}|>."
  - "<On the {side}|{eye}:|There was|We noted|Today> {measure}<, with| and|;> {measure}."
  - "<Impression|Imp|This is|The findings suggest|I think this is><:|> {diagnosis}< {eye}| in the {side} eye|>."
  - "<The driving standard is|We would treat if it falls below|We hope to reach|Target|Registration needs worse than|We are aiming for|The licence requires> {like}<.|, which I explained.| or better.>"
  - "<Listed for|We discussed|{They} is keen to have|Consented for|For|{They} has declined> {side} {procedure}<.|; the risk of losing sight is 1 in {microns}.| on {day}.|, which helps {age}% of patients.>"
  - "<Continue|Start|Stop|Reduce|Please prescribe> {drug} <RE|LE|BE|to the left eye|to the right eye|qds|{n} times a day><| for {wait}>."
  - "<Advice leaflet given|Warned to return at once if worse|No treatment is needed|Reassured|Advised to see the optician for new glasses|Must not drive for {wait}|Discharged>."
  - "<Review in|r/v|Follow up|See again in|Plan: OCT in|F/U|Next appointment|See|Repeat in|Continue. Repeat> <{wait}|{wait}|{wait}|{n} months><.|, sooner if worse.|>"
  - "<Yours sincerely|Kind regards|With best wishes|Many thanks>, <{name}|Consultant Ophthalmologist|Clinical Fellow|Specialist Optometrist|{name}, ST{n}>"
