_target_: leaklab.data.named.news.News
path: null
