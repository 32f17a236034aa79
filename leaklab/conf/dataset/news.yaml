_target_: leaklab.data.news.News
path: null
