# Each set's Zenodo record, and the bytes and MD5 of its archives, as dcase_util lists them.
TAU-urban-acoustic-scenes-2019-development:
  record: 2589280
  archives:
    doc.zip: [11299, "1f6879544e80da70099a191613e7e51f"]
    meta.zip: [156863, "09782f2097e4735687af73c44919329c"]
    audio.1.zip: [1657550587, "aca4ebfd9ed03d5f747d6ba8c24bc728"]
    audio.2.zip: [1666219450, "c4f170408ce77c8c70c532bf268d7be0"]
    audio.3.zip: [1817901591, "c7214a07211f10f3250290d05e72c37e"]
    audio.4.zip: [1821710642, "a6a62110f6699cf4432072acb1dffda6"]
    audio.5.zip: [1803118466, "091a0b6d3c84b8e60e46940aa7d4a8a0"]
    audio.6.zip: [1789566029, "114f4ca13e074391b98a1cfd8140de65"]
    audio.7.zip: [1747953866, "5951dd2968f7a514e2afbe279c4f060d"]
    audio.8.zip: [1728724513, "b0b63dc95b327e1509857c8d8a663cc3"]
    audio.9.zip: [1667106209, "3c32a693a6b111ffb957be3c1dd22e9b"]
    audio.10.zip: [1632636175, "0ffbf60006da520cc761fb74c878b98b"]
    audio.11.zip: [1671793546, "599055d93b4c11057c29be2df54538d4"]
    audio.12.zip: [1672592150, "98b8d162ff3665695c4c910e6c372cc8"]
    audio.13.zip: [1673481614, "a356c08b1a5a21d433eba37ef87587f4"]
    audio.14.zip: [1666137450, "f8969771e7faf7dd471d1cf78b0cf011"]
    audio.15.zip: [1675127004, "4758c4b0fb7484faa632266e78850820"]
    audio.16.zip: [1648240966, "a18acad9ede8ea76574216feb887f0bc"]
    audio.17.zip: [1698414214, "1af7703484632f340da5c33662dc9632"]
    audio.18.zip: [1731093704, "b67402bf3e08f4da394a7c18756c0fd2"]
    audio.19.zip: [1745153640, "035db315f19106eb848b6f9b32bcc47c"]
    audio.20.zip: [1774038704, "9cb28c74911bf8a3eadcf53f50a5b5d6"]
    audio.21.zip: [1333808800, "0e44ed85c88ec036a9725b4dd1dfaea0"]
TAU-urban-acoustic-scenes-2019-evaluation:
  record: 3063822
  archives:
    doc.zip: [7714, "2fd4dc78299fc0d05212ca43dd89d922"]
    meta.zip: [17611, "0b42d3c337b29d2efe50edd1e9496d7e"]
    audio.1.zip: [1718932778, "3dfc50f8dc46f4a83a2e9cf2083d1c2a"]
    audio.2.zip: [1720407092, "cc3d2a4b8e98ce0122317e401d0c6b7d"]
    audio.3.zip: [1729024580, "a4815bdfd889a59f71c586cc834fc5e8"]
    audio.4.zip: [1722331995, "d85f72ef7ae8a60b297da9e5bf478356"]
    audio.5.zip: [1721621397, "73c84daf879db5cc4811808794e373de"]
    audio.6.zip: [1727147531, "39d3cda72353ee9da88b78164350ff9f"]
    audio.7.zip: [1717588287, "bd6fbf0d9324d1faa72968c162b574d7"]
    audio.8.zip: [1718370134, "d7b4b62156f458865e2bd063b3da39e8"]
    audio.9.zip: [1719960073, "7dbc037eca8d1234de8cd677853f72e4"]
    audio.10.zip: [1716083192, "9a0b1e0d2647f6241d7b7c0649855cc7"]
    audio.11.zip: [643469805, "c2ae0b8d9270d964f8c1d8b5298fea72"]
TAU-urban-acoustic-scenes-2019-leaderboard:
  record: 2672993
  archives:
    doc.zip: [7610, "826ede1a356e40ed6c80d873a0e10a70"]
    meta.zip: [2943, "fa3451868a2adf9d8a91882604a2d9b5"]
    audio.1.zip: [1720302369, "a5daa0df61c6fbc65b1e70f98d728ea3"]
    audio.2.zip: [1256474601, "c57c37a7ab6a32233583e39ec8cfafd5"]
TAU-urban-acoustic-scenes-2020-mobile-development:
  record: 3819968
  archives:
    doc.zip: [18066, "175f40dc3fec144347abad4d2962b7ae"]
    meta.zip: [214159, "6eae9db553ce48e4ea246e34e50a3cf5"]
    audio.1.zip: [1726039031, "b1e85b8a908d3d6a6ab73268f385d5c8"]
    audio.2.zip: [1782268370, "4310a13cc2943d6ce3f70eba7ba4c784"]
    audio.3.zip: [1870468865, "ed38956c4246abb56190c1e9b602b7b8"]
    audio.4.zip: [1879413176, "97ab8560056b6816808dedc044dcc023"]
    audio.5.zip: [1823936584, "b50f5e0bfed33cd8e52cb3e7f815c6cb"]
    audio.6.zip: [1827246144, "fbf856a3a86fff7520549c899dc94372"]
    audio.7.zip: [1728630243, "0dbffe7b6e45564da649378723284062"]
    audio.8.zip: [1748646043, "bb6f77832bf0bd9f786f965beb251b2e"]
    audio.9.zip: [1780487215, "a65596a5372eab10c78e08a0de797c9e"]
    audio.10.zip: [1726068853, "2ad595819ffa1d56d2de4c7ed43205a6"]
    audio.11.zip: [1744480272, "0ad29f7040a4e6a22cfd639b3a6738e5"]
    audio.12.zip: [1738707195, "e5f4400c6b9697295fab4cf507155a2f"]
    audio.13.zip: [1835797785, "8855ab9f9896422746ab4c5d89d8da2f"]
    audio.14.zip: [1846390881, "092ad744452cd3e7de78f988a3d13020"]
    audio.15.zip: [1869032508, "4b5eb85f6592aebf846088d9df76b420"]
    audio.16.zip: [436971777, "2e0a89723e58a3836be019e6996ae460"]
TAU-urban-acoustic-scenes-2022-mobile-development:
  record: 6337421
  archives:
    doc.zip: [16819, "9c4f610bdb5d3e3e72a17d393a26452a"]
    meta.zip: [1538781, "419b6ff6570f1030730352dc80cd8d15"]
    audio.1.zip: [1736050960, "8be14bdbd844481dce059ab31fbd2239"]
    audio.2.zip: [1791821989, "e821abda49b069248bb75eab39df7575"]
    audio.3.zip: [1878561499, "9c7897f78bb42ca0008936daddf3f8f3"]
    audio.4.zip: [1887825128, "53ec3e37c0fc0be75f53c5abbc5300b8"]
    audio.5.zip: [1832871840, "528422c33c5d10263203d2c61cb1f3be"]
    audio.6.zip: [1836165296, "4759a9465c903e13e57d5e82e791fc28"]
    audio.7.zip: [1737838582, "6d545fc83a55a17856a9ccc1ac9aff6b"]
    audio.8.zip: [1758317867, "3a2916a9b5d3f43cc7a22a62b180b0d9"]
    audio.9.zip: [1790044829, "071f664c86639ad730f7be4e3c39d886"]
    audio.10.zip: [1736836871, "e0839d019e9b77ecbcbb0eff85965530"]
    audio.11.zip: [1754618148, "fc60f1c83726be3963ae14fbcb95eeb4"]
    audio.12.zip: [1748795940, "02246547f86c0a814dc63ec65d7033bb"]
    audio.13.zip: [1844234922, "88ae9ef884665140d1572d8061725e00"]
    audio.14.zip: [1854884822, "c3f400d74ae90e5190dc518cde43de47"]
    audio.15.zip: [1877789093, "85594c6fe4f91c10aa2a410f748103b8"]
    audio.16.zip: [435379083, "6e2df8438c69f6789414aeba8cbad9d8"]
TUT-acoustic-scenes-2016-development:
  record: 45739
  archives:
    doc.zip: [69671, "f94ad46eb36325d9fbce5d60f7fc9926"]
    meta.zip: [28815, "779b33da2ebbf8bde494b3c981827251"]
    error.zip: [1283, "a0d3e0d81b0a36ece87d0f3a9124a386"]
    audio.1.zip: [1070981236, "e39546e65f2e72517b6335aaf0c8323d"]
    audio.2.zip: [1067186166, "d36cf3253e2c041f68e937a3fe804807"]
    audio.3.zip: [1073644405, "0393a9620ab882b1c26d884eccdcffdd"]
    audio.4.zip: [1072111347, "fb3e4e0cd7ea82120ec07031dee558ce"]
    audio.5.zip: [1069681513, "a19cf600b33c8f88f6ad607bafd74057"]
    audio.6.zip: [1072890150, "591aad3219d1155342572cc1f6af5680"]
    audio.7.zip: [1069265197, "9e6c1897789e6bce13ac69c6caedb7ab"]
    audio.8.zip: [528461098, "c4718354f48fcc9dfc7305f6cd8325c8"]
TUT-acoustic-scenes-2016-evaluation:
  record: 165995
  archives:
    doc.zip: [69217, "ef315bf912d1124050646888cc3ceba2"]
    meta.zip: [5962, "0d5c131fc3f50c682de62e0e648aceba"]
    audio.1.zip: [1067685684, "7c6c2e54b8a9c4c37a803b81446d16fe"]
    audio.2.zip: [1068308900, "7930f1dc26707ab3ba9526073af87333"]
    audio.3.zip: [538894804, "17187d633d6402aee4b481122a1b28f0"]
