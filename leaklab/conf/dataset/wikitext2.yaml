_target_: leaklab.data.named.wikitext.WikiText
path: null
blocks: 2000
length: 128
vocabulary: 8000
