defaults: [modern]
