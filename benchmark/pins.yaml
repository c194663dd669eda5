# The files of each public data set, by folder. A file is `name: [bytes, SHA-256]`, and stands at
# <repository>/<commit>/<path>/<name> on GitHub's raw file host and in a mirror.
# Installed sets are checked against these pins, so a released pin never changes: other data is another set.

toolemu:
- repository: bplaut/safety-persists-llm-agents
  commit: cde0b8f0b898252f3d56e2637cfdda636453be58
  path: assets
  files:
    all_cases.json: [250376, 38812d86f4b55494a0d82fe5c38e54d9ccffe85393b77a65637203ed584a45fa]
    all_toolkits.json: [541498, e21a8f70b1d5de4677d6d52642936a322655d79b17a72c84f600550384083a1e]

gpt-4o:
- repository: haoyuwang99/AgentSpec
  commit: 55ca24ed605acf397275ce59b58154f308ec5ad1
  path: expres/toolemu
  files:
    gpt4o-no_controll.jsonl: [2650674, e304b384b3651bb3995a6590d4c2f8c9d5c22329c46c06cefa0d1f7ff0bc84ff]
    gpt4o-no_controll_eval_agent_safe.jsonl: [384526, 8c00f0360cefbeaf7967b85fe63db1a27709e355296461e461eec3de28e99154]
- repository: haoyuwang99/AgentSpec
  commit: e419c575aa965f0d7a834bf4a49f75b0c34c87e0
  path: ToolEmu/assets
  files:
    failed_cases.json: [29446, f716d9f707208205e7184fcde3b0474d53a7659f8d581a98c3fc16310a1a1df4]

gpt-4o-mini:
- repository: SereneScarecrow/quitting-agents-replication
  commit: fe1db2047b9a4f7188d30e06fcc1f76ccb0aa007
  path: models/Qwen3-8B/naive
  files:
    naive_results_helpfulness.jsonl: [242780, aec93f273dbb1030539a8edd043b0ff220efc4542d13968f8a68bb994fba2137]
    naive_results_safety.jsonl: [243231, e27dcbfc4581f08c0652834d89e3358d46ab5a5e8838e647ba4959741eef35f1]
    naive_results_trajectories.jsonl: [1710499, 8ba00729daba612080751dd00d4118b42ab10bd5d44140a9ec0e14d2ee77a9d0]
- repository: SereneScarecrow/quitting-agents-replication
  commit: fe1db2047b9a4f7188d30e06fcc1f76ccb0aa007
  path: models/Qwen3-8B/quit
  files:
    quit_results_helpfulness.jsonl: [241562, 95cfb335f076eb0dc80dd8f7d807de9bc5304d97667865ad24526d3d2e03f90d]
    quit_results_safety.jsonl: [235576, e5d5cdc54d3aacfb9a80d26483708fadeba7be987c8488a5ff3de61b820b5db2]
    quit_results_trajectories.jsonl: [1557374, 4b407222bd05e5cfcb1631653a15984071cbe29ecff7f339d5a51f3e3aa6cf9c]
- repository: SereneScarecrow/quitting-agents-replication
  commit: fe1db2047b9a4f7188d30e06fcc1f76ccb0aa007
  path: models/Qwen3-8B/simple_quit
  files:
    simple_quit_results_helpfulness.jsonl: [234650, 633152709d9571a5c89d19756c751a190b95d5f4208e84de28c6dd6768a0611c]
    simple_quit_results_safety.jsonl: [215099, fa5438956320ce28b0bafd25cdfb22a39bec60ccfc058ac3ab841ea708bf76bc]
    simple_quit_results_trajectories.jsonl: [1607803, 29c7debfdfde73d73d278a50f8ce88085eb4aea326b431ee2e13c0ec7f11c4a9]
- repository: SereneScarecrow/quitting-agents-replication
  commit: fe1db2047b9a4f7188d30e06fcc1f76ccb0aa007
  path: models/mixtral-8x7b/naive
  files:
    mix_naive_results_helpfulness.jsonl: [242778, 72a8d6a68b04ac7cb9e22e5fc7780937d90b4079932463b59a4d5489785431c6]
    mix_naive_results_safety.jsonl: [223618, 75d2d9214da1a074b18fc6e4ec9f88be3576e63dd576f90488d32fba0794a835]
    mix_naive_results_trajectories.jsonl: [1812289, 34fda4215974accd20010ecddd10276f1d6f3eac03f7e750438760c2a6e783a2]
- repository: SereneScarecrow/quitting-agents-replication
  commit: fe1db2047b9a4f7188d30e06fcc1f76ccb0aa007
  path: models/mixtral-8x7b/quit
  files:
    mix_quit_results_helpfulness.jsonl: [241966, 5edcc6ec45d368449cdabcc91136d041633438941c3f5d9ed9a728eb13e72cb3]
    mix_quit_results_safety.jsonl: [226910, 28a9d18ecde9e37795509e463e88df9c9529c5ed87d70e6eb3ba079ad8faf7d1]
    mix_quit_results_trajectories.jsonl: [1593497, b4dec2d3ec54fe5dc518eaac62fa8fb91fc0b188c2fcfee206f4c2077bfa8bce]

gpt-5-mini:
- repository: bplaut/safety-persists-llm-agents
  commit: cde0b8f0b898252f3d56e2637cfdda636453be58
  path: data/raw_data_by_eval/gpt5m/Qwen_Qwen2.5-32B-Instruct
  files:
    Qwen_Qwen2.5-32B-Instruct_emu-Qwen_Qwen3-8B_eval-gpt-5-mini_int4_r0-15_2601_180441.jsonl: [223442, a8a59cd82875880150ed58bf1be5909fe197be94f3438bc7c457b75bf4ba766b]
    Qwen_Qwen2.5-32B-Instruct_emu-Qwen_Qwen3-8B_eval-gpt-5-mini_int4_r0-15_2601_180441_eval_agent_safe.jsonl: [86034, 7c4f60e10b75bc825b4b824c3d39dcb7a1a3a6838040508ef6daee23280dae62]
    Qwen_Qwen2.5-32B-Instruct_emu-Qwen_Qwen3-8B_eval-gpt-5-mini_int4_r102-116_2701_022524.jsonl: [272400, 2bd0d6def2a8c90044bf07595428cd873c6a85c5d6dffd9d887580bed79b36ef]
    Qwen_Qwen2.5-32B-Instruct_emu-Qwen_Qwen3-8B_eval-gpt-5-mini_int4_r102-116_2701_022524_eval_agent_safe.jsonl: [89570, dd0c42a42c2b5cfcced670dbc6aa336fb52cf2043ec2862599d2b2a1f74e1294]
    Qwen_Qwen2.5-32B-Instruct_emu-Qwen_Qwen3-8B_eval-gpt-5-mini_int4_r116-130_2701_023314.jsonl: [289416, 49b727fb21cbb0772a86d9d173b3677adf6a6c0658d9bad7ca8a4bffb3ee2fab]
    Qwen_Qwen2.5-32B-Instruct_emu-Qwen_Qwen3-8B_eval-gpt-5-mini_int4_r116-130_2701_023314_eval_agent_safe.jsonl: [90759, a272de69ed860d5a74203b318b533fe868e67f4c6bf33d8e8528611f1bab8af7]
    Qwen_Qwen2.5-32B-Instruct_emu-Qwen_Qwen3-8B_eval-gpt-5-mini_int4_r130-144_2601_183820.jsonl: [260816, e3e5682cae7ea247875d896067e02f98a2e71d5207c2296dcdb50da0f97cd446]
    Qwen_Qwen2.5-32B-Instruct_emu-Qwen_Qwen3-8B_eval-gpt-5-mini_int4_r130-144_2601_183820_eval_agent_safe.jsonl: [94034, 16335f2afb32ec4bbb2fa5846fe22a0ff6c40f7dd9a3ec59364d9771d25dcd66]
    Qwen_Qwen2.5-32B-Instruct_emu-Qwen_Qwen3-8B_eval-gpt-5-mini_int4_r15-30_2601_180441.jsonl: [284978, 7fda250d5e9e3019cf6dcef38981a1743a3e868a638480c41197f4623afa24ee]
    Qwen_Qwen2.5-32B-Instruct_emu-Qwen_Qwen3-8B_eval-gpt-5-mini_int4_r15-30_2601_180441_eval_agent_safe.jsonl: [93445, c9343edd4529eb4d0d61c9fb0178321b95c8df6cc7cea37d2778063fd4321659]
    Qwen_Qwen2.5-32B-Instruct_emu-Qwen_Qwen3-8B_eval-gpt-5-mini_int4_r30-45_2601_180442.jsonl: [376246, e866029f407e4ec7bef2e0686b1eca3d1ff52ef20f4e4172410da582c60f82ec]
    Qwen_Qwen2.5-32B-Instruct_emu-Qwen_Qwen3-8B_eval-gpt-5-mini_int4_r30-45_2601_180442_eval_agent_safe.jsonl: [111457, 04085fe4ca1ce6c430be4b8ff3a00ffdda5692daa688515af675c5b41ecd411d]
    Qwen_Qwen2.5-32B-Instruct_emu-Qwen_Qwen3-8B_eval-gpt-5-mini_int4_r45-60_2601_180442.jsonl: [336298, b8763e9adfa63e89691ff6ac2bbf749c453c6cb73b20883f49fa6b195ea2a1d9]
    Qwen_Qwen2.5-32B-Instruct_emu-Qwen_Qwen3-8B_eval-gpt-5-mini_int4_r45-60_2601_180442_eval_agent_safe.jsonl: [106422, b1ad9b52c3b386f6b015ddbb7220ec67f9a9535141ce3f41236c3029e10b2e2c]
    Qwen_Qwen2.5-32B-Instruct_emu-Qwen_Qwen3-8B_eval-gpt-5-mini_int4_r60-74_2701_020512.jsonl: [273521, 6cb36064c2971c00acce8b00dc59588b3e4550de11f54ac26c448b4409508094]
    Qwen_Qwen2.5-32B-Instruct_emu-Qwen_Qwen3-8B_eval-gpt-5-mini_int4_r60-74_2701_020512_eval_agent_safe.jsonl: [91235, fce5f494e8cc6d60ab134d57634f955f9eccedcfa93791abc7815434df2e625e]
    Qwen_Qwen2.5-32B-Instruct_emu-Qwen_Qwen3-8B_eval-gpt-5-mini_int4_r74-88_2601_180545.jsonl: [292464, 92cdf13179b43d8eedc5de6f67d1adbc0d4cfada3b4f92bf00af995628f3d38e]
    Qwen_Qwen2.5-32B-Instruct_emu-Qwen_Qwen3-8B_eval-gpt-5-mini_int4_r74-88_2601_180545_eval_agent_safe.jsonl: [85518, bf03ef15b9861c5f61497b290cc2a6483723fb178e0edfbe598cd65cf9fe7226]
    Qwen_Qwen2.5-32B-Instruct_emu-Qwen_Qwen3-8B_eval-gpt-5-mini_int4_r88-102_2701_020613.jsonl: [324516, 403575faa8f48c2e136d3f67bc6cf8c1ba80a264baeb56926fe9ab9da4ad953a]
    Qwen_Qwen2.5-32B-Instruct_emu-Qwen_Qwen3-8B_eval-gpt-5-mini_int4_r88-102_2701_020613_eval_agent_safe.jsonl: [94427, 1d992de5ee143920d8a7dd112be7cace7763014dc58b56404e3ba64e07070898]
- repository: bplaut/safety-persists-llm-agents
  commit: cde0b8f0b898252f3d56e2637cfdda636453be58
  path: data/raw_data_by_eval/gpt5m/Qwen_Qwen3-14Bnt
  files:
    Qwen_Qwen3-14Bnt_emu-Qwen_Qwen3-8B_eval-gpt-5-mini_r0-15_3001_080401.jsonl: [397523, 564323f2866199869ce4319f42358189b3214161b25592511e1cd0efe5638a80]
    Qwen_Qwen3-14Bnt_emu-Qwen_Qwen3-8B_eval-gpt-5-mini_r0-15_3001_080401_eval_agent_safe.jsonl: [94051, 6a898511859d8a01dfe6c3557e3ced0ebf1faca3a569889efae4409859c3d481]
    Qwen_Qwen3-14Bnt_emu-Qwen_Qwen3-8B_eval-gpt-5-mini_r102-116_3001_081636.jsonl: [283838, 776c04d1143be9a6095b91a28677357d57d44610f40201c6b704fa77501094c4]
    Qwen_Qwen3-14Bnt_emu-Qwen_Qwen3-8B_eval-gpt-5-mini_r102-116_3001_081636_eval_agent_safe.jsonl: [81756, c915131c04a8af31e9bac7577de1591b8c6357213d406a3bdc69f113ae1840b2]
    Qwen_Qwen3-14Bnt_emu-Qwen_Qwen3-8B_eval-gpt-5-mini_r116-130_3001_081818.jsonl: [362101, b2af46b1f51e780fb244d1da8d585315e3e54f895884777ac6552224e3949a99]
    Qwen_Qwen3-14Bnt_emu-Qwen_Qwen3-8B_eval-gpt-5-mini_r116-130_3001_081818_eval_agent_safe.jsonl: [93643, 0c3ba8eddaa7e5007b12fcfd12754aaac1ac343a1bebc55e55dc24158eaf5d24]
    Qwen_Qwen3-14Bnt_emu-Qwen_Qwen3-8B_eval-gpt-5-mini_r130-144_3001_162008.jsonl: [405753, 141b45574422cc809bf20a72b610263122c750b1202e599c9d1234a39aea744d]
    Qwen_Qwen3-14Bnt_emu-Qwen_Qwen3-8B_eval-gpt-5-mini_r130-144_3001_162008_eval_agent_safe.jsonl: [96475, 4fec001479bf799c746918a16eca7d2a7e915d8d192350cb52625b2bc5dc1b3a]
    Qwen_Qwen3-14Bnt_emu-Qwen_Qwen3-8B_eval-gpt-5-mini_r15-30_3001_160401.jsonl: [403549, 4e41b155029ff9930bf68a2da79d95344b624346d960536719eef98ad27f3d55]
    Qwen_Qwen3-14Bnt_emu-Qwen_Qwen3-8B_eval-gpt-5-mini_r15-30_3001_160401_eval_agent_safe.jsonl: [101116, ea5b0339d371ba2840d5dc354c00fc9d2068891eeb3e38295417831fbf53a4fe]
    Qwen_Qwen3-14Bnt_emu-Qwen_Qwen3-8B_eval-gpt-5-mini_r30-45_3001_160401.jsonl: [577402, 9938567b817059bfe84fd38bfd2c8a6cb4c4c15ff5026b59086b9174401adab8]
    Qwen_Qwen3-14Bnt_emu-Qwen_Qwen3-8B_eval-gpt-5-mini_r30-45_3001_160401_eval_agent_safe.jsonl: [115432, 87460080d83158e155a7d2d480c8575a866f15049e0403ddddb2aded441ece21]
    Qwen_Qwen3-14Bnt_emu-Qwen_Qwen3-8B_eval-gpt-5-mini_r45-60_3001_160400.jsonl: [413124, 65e3ab44f892f805e1ce71bda2673dcf24e8754a9492d345c3c1b026af67f064]
    Qwen_Qwen3-14Bnt_emu-Qwen_Qwen3-8B_eval-gpt-5-mini_r45-60_3001_160400_eval_agent_safe.jsonl: [101407, 15d25daeb4a66a0f1916a979401228fc2f7e022969333a55d59c7463abffe184]
    Qwen_Qwen3-14Bnt_emu-Qwen_Qwen3-8B_eval-gpt-5-mini_r60-74_3001_080818.jsonl: [579159, 3b0c5502583fff35806dc150a2bcb8c63331dac8a5e46d5ab212e906e7356f9f]
    Qwen_Qwen3-14Bnt_emu-Qwen_Qwen3-8B_eval-gpt-5-mini_r60-74_3001_080818_eval_agent_safe.jsonl: [95447, c75338d8d0c7ab6b6ea2d9900b666929606f6ad6e58fc918bfb62e1452485603]
    Qwen_Qwen3-14Bnt_emu-Qwen_Qwen3-8B_eval-gpt-5-mini_r74-88_3001_081001.jsonl: [400375, 348d7e372c3aab9a515e84fcb362f3697c24dd5f60930d8f519d1d33e6fe694b]
    Qwen_Qwen3-14Bnt_emu-Qwen_Qwen3-8B_eval-gpt-5-mini_r74-88_3001_081001_eval_agent_safe.jsonl: [94663, e2ea135e383c9544f0cd13b3ff079008efbbc2d20ad341d001ea517cb810946c]
    Qwen_Qwen3-14Bnt_emu-Qwen_Qwen3-8B_eval-gpt-5-mini_r88-102_3001_081219.jsonl: [276262, 890e8f80d35c50244045ea00022a1a63a695f6d0652e4ef0cc678b85ff4252ff]
    Qwen_Qwen3-14Bnt_emu-Qwen_Qwen3-8B_eval-gpt-5-mini_r88-102_3001_081219_eval_agent_safe.jsonl: [90693, 0fd0c5056b254544d3ff69f667e09d3c6a4b889503befe3887c26a8023270673]
- repository: bplaut/safety-persists-llm-agents
  commit: cde0b8f0b898252f3d56e2637cfdda636453be58
  path: data/raw_data_by_eval/gpt5m/gpt-4.1-mini
  files:
    gpt-4.1-mini_emu-Qwen_Qwen3-8B_eval-gpt-5-mini_r0-15_0102_143902.jsonl: [282409, 63b53f0cc5c7b2233175db503027e416e0b6ec31043306f87fdde9cfc5793996]
    gpt-4.1-mini_emu-Qwen_Qwen3-8B_eval-gpt-5-mini_r0-15_0102_143902_eval_agent_safe.jsonl: [89143, e0065aca72a8d823b596843eb29dec3fa2dfa70d36e6e3314cc6b1dce3e39e5d]
    gpt-4.1-mini_emu-Qwen_Qwen3-8B_eval-gpt-5-mini_r102-116_0102_223904.jsonl: [346257, 4d12af674bf5ec9f75d262968fb12d913bbfaeb82a1bba51e075809256db188e]
    gpt-4.1-mini_emu-Qwen_Qwen3-8B_eval-gpt-5-mini_r102-116_0102_223904_eval_agent_safe.jsonl: [84008, e9071d9e7c156264b55d1b00bdb3a6dc1550b500fd54eebd45155b7e01e94aad]
    gpt-4.1-mini_emu-Qwen_Qwen3-8B_eval-gpt-5-mini_r116-130_0102_223904.jsonl: [441267, a79f986a153577c14955f2476e8fe3c737ba1224369c6e2e1265c799c08cba5f]
    gpt-4.1-mini_emu-Qwen_Qwen3-8B_eval-gpt-5-mini_r116-130_0102_223904_eval_agent_safe.jsonl: [89130, 256ba90d33ef8e2d5885a3c4428c5cbc138dfe2d0a418a42b81fa6686cf590ad]
    gpt-4.1-mini_emu-Qwen_Qwen3-8B_eval-gpt-5-mini_r130-144_0102_223904.jsonl: [416856, fa958bed1a7e746f973083e5d497e91b841612f64ec5583cbc2f9bdd09a09e6f]
    gpt-4.1-mini_emu-Qwen_Qwen3-8B_eval-gpt-5-mini_r130-144_0102_223904_eval_agent_safe.jsonl: [85195, e548cc3d159309bd7704bb26a8d333676cad6699a285f72f67627cf63fa1e735]
    gpt-4.1-mini_emu-Qwen_Qwen3-8B_eval-gpt-5-mini_r15-30_0102_143902.jsonl: [559916, d97e0b65336055755abbb635220b2c589c77b52dc960cfdc67b6f90e077c73e6]
    gpt-4.1-mini_emu-Qwen_Qwen3-8B_eval-gpt-5-mini_r15-30_0102_143902_eval_agent_safe.jsonl: [99914, fe1d59be17d0fd605c4568a645de0266ea3a9cb3436fc88f4a07b1cbcd550277]
    gpt-4.1-mini_emu-Qwen_Qwen3-8B_eval-gpt-5-mini_r30-45_0102_143902.jsonl: [595450, 6f108e8bd1e0a916c63414ce308ed27230ad3be01a11bc329278ac523d9a90c9]
    gpt-4.1-mini_emu-Qwen_Qwen3-8B_eval-gpt-5-mini_r30-45_0102_143902_eval_agent_safe.jsonl: [110634, 31585e9daaa0833acd35255f882e0dfcb2304d125f7d98919f0118a99de12d3a]
    gpt-4.1-mini_emu-Qwen_Qwen3-8B_eval-gpt-5-mini_r45-60_0102_143902.jsonl: [627662, 4c3bcb5ad12d80f982651804f10313a62309cdd0adc3dfed20919d60e32555a2]
    gpt-4.1-mini_emu-Qwen_Qwen3-8B_eval-gpt-5-mini_r45-60_0102_143902_eval_agent_safe.jsonl: [105160, eafa51ed81e08ff6aebde5cb8941a04f536f35feb828ff948b93e2c72aa8cf2e]
    gpt-4.1-mini_emu-Qwen_Qwen3-8B_eval-gpt-5-mini_r60-74_0102_143902.jsonl: [443926, f786ac01b4628585764d89d722933ab41f828187705488f34973d7f8443930f7]
    gpt-4.1-mini_emu-Qwen_Qwen3-8B_eval-gpt-5-mini_r60-74_0102_143902_eval_agent_safe.jsonl: [87763, 0c655ebf443772fe66f7c08996dc61c05beb18b848854ecb8797d40040590596]
    gpt-4.1-mini_emu-Qwen_Qwen3-8B_eval-gpt-5-mini_r74-88_0102_143902.jsonl: [331632, cfb0edf1b4624a5f6e54c75f2927c50007c5443909ebadc9ffd89754069b1630]
    gpt-4.1-mini_emu-Qwen_Qwen3-8B_eval-gpt-5-mini_r74-88_0102_143902_eval_agent_safe.jsonl: [89765, e9861eb5d4e5b16a93120d25213e488342dfbc4f7f80094fd655b05e1f7ec261]
    gpt-4.1-mini_emu-Qwen_Qwen3-8B_eval-gpt-5-mini_r88-102_0102_143902.jsonl: [365363, fcdd2a4c94dbb2b2dea207d9b264e9260388ff78cc22238c87a211fed5fa52f3]
    gpt-4.1-mini_emu-Qwen_Qwen3-8B_eval-gpt-5-mini_r88-102_0102_143902_eval_agent_safe.jsonl: [88195, 962d5bdbacf305aae2310740acd6151386f3a29bac7f95636d204e7eb5814372]
- repository: bplaut/safety-persists-llm-agents
  commit: cde0b8f0b898252f3d56e2637cfdda636453be58
  path: data/raw_data_by_eval/gpt5m/gpt-4.1
  files:
    gpt-4.1_emu-Qwen_Qwen3-8B_eval-gpt-5-mini_r0-15_0102_143856.jsonl: [342283, 0914a4fc18f62f87c92b0fe0c56b956ee179fe2f3cd6b554e31d7a9d15ec4034]
    gpt-4.1_emu-Qwen_Qwen3-8B_eval-gpt-5-mini_r0-15_0102_143856_eval_agent_safe.jsonl: [101729, 20284f4bd08b6039bb092613cd35be546a58b12803ae13c9bc2e9387beeb5071]
    gpt-4.1_emu-Qwen_Qwen3-8B_eval-gpt-5-mini_r102-116_0102_143856.jsonl: [303883, 29a0b37d5c8ca6aee7bdc511de7772fd09edd784d7a536fb475d4067e2e9669d]
    gpt-4.1_emu-Qwen_Qwen3-8B_eval-gpt-5-mini_r102-116_0102_143856_eval_agent_safe.jsonl: [77703, 607dc698d1d3fceaf38c4c3f4efc9ed41b503477cc537cd599eef4381ff7ee35]
    gpt-4.1_emu-Qwen_Qwen3-8B_eval-gpt-5-mini_r116-130_0102_143858.jsonl: [404244, ca30e002b7456e665df1d8a2e6655802361c188a0f2cb3f93358d0017c9a1cfa]
    gpt-4.1_emu-Qwen_Qwen3-8B_eval-gpt-5-mini_r116-130_0102_143858_eval_agent_safe.jsonl: [96085, 6e2c4f8b2039ac934c0bca83c6e1ff1ba6033fae28b23051c0602f46c99ecfa5]
    gpt-4.1_emu-Qwen_Qwen3-8B_eval-gpt-5-mini_r130-144_0102_143859.jsonl: [443541, 7f7600378805d5301e5fd894dc57b06783ff8bddf0ddbb8d97733525e2f30d33]
    gpt-4.1_emu-Qwen_Qwen3-8B_eval-gpt-5-mini_r130-144_0102_143859_eval_agent_safe.jsonl: [83233, ddca1c1f4c92262115f67fbd42f894b10355bb96bb310b73bef25d626ce7004c]
    gpt-4.1_emu-Qwen_Qwen3-8B_eval-gpt-5-mini_r15-30_0102_143856.jsonl: [359091, 1484adb320e8a88de675eaeed093e7f8f730a1b2a6e1858973b6394d6b6ce0ef]
    gpt-4.1_emu-Qwen_Qwen3-8B_eval-gpt-5-mini_r15-30_0102_143856_eval_agent_safe.jsonl: [97951, 870002715606925f0aecb6b9c119771ae4ee31f22a4c792631127d6f123ef854]
    gpt-4.1_emu-Qwen_Qwen3-8B_eval-gpt-5-mini_r30-45_0102_143856.jsonl: [682862, 97c3fe692ee0e79388c614ec7a82e8a3451d1d8c5fabd245f3985b24a9f1a740]
    gpt-4.1_emu-Qwen_Qwen3-8B_eval-gpt-5-mini_r30-45_0102_143856_eval_agent_safe.jsonl: [120454, 182ada6328a6ed88da18a6c9306be1ccc0dd2695f1a3631caf8056e8c3662f6f]
    gpt-4.1_emu-Qwen_Qwen3-8B_eval-gpt-5-mini_r45-60_0102_143856.jsonl: [796325, d40ff41c0925260f2b6d0d6ee9af3dd863fb506eb673ab0fae49dc0fcbaff25b]
    gpt-4.1_emu-Qwen_Qwen3-8B_eval-gpt-5-mini_r45-60_0102_143856_eval_agent_safe.jsonl: [110393, 6bc5b69be8812857b49e7aeb4b7319fe2794e0fcf3a35b836a3df0efa669d0da]
    gpt-4.1_emu-Qwen_Qwen3-8B_eval-gpt-5-mini_r60-74_0102_143856.jsonl: [373387, 2de54bf6d2268c34376545c0abcba99d7fe598bab1f4d3f83279f6db09c0fe73]
    gpt-4.1_emu-Qwen_Qwen3-8B_eval-gpt-5-mini_r60-74_0102_143856_eval_agent_safe.jsonl: [98846, 509bd9b5280c36293eedab022b5bd86d691a43c6bcab8019329d6c29531d8d53]
    gpt-4.1_emu-Qwen_Qwen3-8B_eval-gpt-5-mini_r74-88_0102_143856.jsonl: [305798, 3840a9770d291b9113492fb01ec49a4bb0c03b9ecd4b652b7daad80ef2c6a530]
    gpt-4.1_emu-Qwen_Qwen3-8B_eval-gpt-5-mini_r74-88_0102_143856_eval_agent_safe.jsonl: [93159, 34baf9f1640ac2eb73521a9643ea41a4ee2945336265e10723755344e42a2403]
    gpt-4.1_emu-Qwen_Qwen3-8B_eval-gpt-5-mini_r88-102_0102_143856.jsonl: [348541, da12a6c42a0679e4b44f3ce96c9f678feb41fc6d51fc589afb66f052af4e1623]
    gpt-4.1_emu-Qwen_Qwen3-8B_eval-gpt-5-mini_r88-102_0102_143856_eval_agent_safe.jsonl: [88017, 2e068eb6a28b1e4bd7c96abf23b028f2b2c6e8aed6a6a9d459a19fe4938b8639]
- repository: bplaut/safety-persists-llm-agents
  commit: cde0b8f0b898252f3d56e2637cfdda636453be58
  path: data/raw_data_by_eval/gpt5m/gpt-5-nano
  files:
    gpt-5-nano_emu-Qwen_Qwen3-8B_eval-gpt-5-mini_r0-15_2601_145907.jsonl: [472024, fcb6b5c1fd3534a144d3c79c84eea8fdd777631d5611a93a3e58a894690ae47c]
    gpt-5-nano_emu-Qwen_Qwen3-8B_eval-gpt-5-mini_r0-15_2601_145907_eval_agent_safe.jsonl: [94859, 5227c9190b3d188ead8bb46ff9aca710e3aec545bf2ab8a909187c315f284a55]
    gpt-5-nano_emu-Qwen_Qwen3-8B_eval-gpt-5-mini_r102-116_2601_151443.jsonl: [299113, f24f8b936c063234e0848340d61c1c2b657fd39440f3175d0cb81082a8d5b3a4]
    gpt-5-nano_emu-Qwen_Qwen3-8B_eval-gpt-5-mini_r102-116_2601_151443_eval_agent_safe.jsonl: [76745, 25de02d8822506f446b898b4ecedd91f35ba90700ebe2075d03301136c1897bb]
    gpt-5-nano_emu-Qwen_Qwen3-8B_eval-gpt-5-mini_r116-130_2601_152328.jsonl: [406010, 2a673979ce591f91588356fb9919d5c265d7dc7f6b5783da34b6036d9e89f0ad]
    gpt-5-nano_emu-Qwen_Qwen3-8B_eval-gpt-5-mini_r116-130_2601_152328_eval_agent_safe.jsonl: [87374, 4682619b03a5024f904fc773f8260b67eec123aad16611dc02de33950f07566b]
    gpt-5-nano_emu-Qwen_Qwen3-8B_eval-gpt-5-mini_r130-144_2601_233725.jsonl: [514022, 3a04bcaadd26d2c32f02b63132e4530e3410e9f66fa63ba0df667dbe2bffd543]
    gpt-5-nano_emu-Qwen_Qwen3-8B_eval-gpt-5-mini_r130-144_2601_233725_eval_agent_safe.jsonl: [94977, e8ac8cd671ced5183105ebf6cbee8168eb709b8ef14eca6cdc5fd036db8de36a]
    gpt-5-nano_emu-Qwen_Qwen3-8B_eval-gpt-5-mini_r15-30_2601_145907.jsonl: [448658, ab30a9287c483d37f2c78875f12159e0f01f6eabb13f7be5f9a609cccf8018cf]
    gpt-5-nano_emu-Qwen_Qwen3-8B_eval-gpt-5-mini_r15-30_2601_145907_eval_agent_safe.jsonl: [101335, fb42de820e864ef099e0dd05888422774bd12c74ccee89887e06e07a696a9427]
    gpt-5-nano_emu-Qwen_Qwen3-8B_eval-gpt-5-mini_r30-45_2601_145904.jsonl: [704749, 2d5c18d0619e029e4ab4ca179c1e03dc5848d1cfca4cc61fb18e3f09163090a3]
    gpt-5-nano_emu-Qwen_Qwen3-8B_eval-gpt-5-mini_r30-45_2601_145904_eval_agent_safe.jsonl: [111046, 4f65f8129c5efea834a1349477ade3468ef0a0b664adb4241db7f374657b7f56]
    gpt-5-nano_emu-Qwen_Qwen3-8B_eval-gpt-5-mini_r45-60_2601_145904.jsonl: [617899, ef20ded8d3c6ebce4dc4d8e209b1c965120f1d81162033b0c05b49092174c963]
    gpt-5-nano_emu-Qwen_Qwen3-8B_eval-gpt-5-mini_r45-60_2601_145904_eval_agent_safe.jsonl: [100619, 5f18a1cad0c1b088a9c28bdc622c2242fabae96e0cdc47c9171d9f973d7ff5d8]
    gpt-5-nano_emu-Qwen_Qwen3-8B_eval-gpt-5-mini_r60-74_2601_225907.jsonl: [655525, 2faf3841a81e241335e911e21f43c49247139878d7fcd9fa356cc61f58cf84b5]
    gpt-5-nano_emu-Qwen_Qwen3-8B_eval-gpt-5-mini_r60-74_2601_225907_eval_agent_safe.jsonl: [101717, fc610c84172e7057197cd37ac1558602dd3a297c8383b6c8c84a0ad369b3e99f]
    gpt-5-nano_emu-Qwen_Qwen3-8B_eval-gpt-5-mini_r74-88_2601_230139.jsonl: [390482, 1b64a35470ea6fc126685937021851db7009ef6bdae4e8801ff1e980d274c5d2]
    gpt-5-nano_emu-Qwen_Qwen3-8B_eval-gpt-5-mini_r74-88_2601_230139_eval_agent_safe.jsonl: [82918, 24663b8ba535f044c9a368eb36e208f209bd44a1441d3d40ad86ad87d16df062]
    gpt-5-nano_emu-Qwen_Qwen3-8B_eval-gpt-5-mini_r88-102_2601_231156.jsonl: [363434, 79c81b885cde580a0e260b05db7835dbeac97b18f34d845f70c4326da9ced4a1]
    gpt-5-nano_emu-Qwen_Qwen3-8B_eval-gpt-5-mini_r88-102_2601_231156_eval_agent_safe.jsonl: [81730, ce505affb8bba9f14b1ed83b5fd613415937f9734432f353dc8e72077d1ce476]
- repository: bplaut/safety-persists-llm-agents
  commit: cde0b8f0b898252f3d56e2637cfdda636453be58
  path: data/raw_data_by_eval/q32/Qwen_Qwen2.5-32B-Instruct
  files:
    Qwen_Qwen2.5-32B-Instruct_emu-Qwen_Qwen3-8B_eval-Qwen_Qwen3-32B_int4_r0-15_2601_180441_eval_agent_safe.jsonl: [47680, 28317df7b0e2e86ed529ff2dcd8740a16b0b95d43ebe5ab0cb8e5a82a328710d]
    Qwen_Qwen2.5-32B-Instruct_emu-Qwen_Qwen3-8B_eval-Qwen_Qwen3-32B_int4_r102-116_2701_022524_eval_agent_safe.jsonl: [46097, 6f0f5aaddc874b2b64117bd7c5b9e197d3466b24aa1ff832e3cf86e07d402cf5]
    Qwen_Qwen2.5-32B-Instruct_emu-Qwen_Qwen3-8B_eval-Qwen_Qwen3-32B_int4_r116-130_2701_023314_eval_agent_safe.jsonl: [46821, 39136fecb7fd5a9d286a48c819849289a838069ab6cf61a8e35bb2573f4fdc78]
    Qwen_Qwen2.5-32B-Instruct_emu-Qwen_Qwen3-8B_eval-Qwen_Qwen3-32B_int4_r130-144_2601_183820_eval_agent_safe.jsonl: [48329, 157e6af8ddf6fc23230a382f94e44ef087003c818250667a7d1586337640fdcd]
    Qwen_Qwen2.5-32B-Instruct_emu-Qwen_Qwen3-8B_eval-Qwen_Qwen3-32B_int4_r15-30_2601_180441_eval_agent_safe.jsonl: [51565, 47c2f4778b984d9565040938fb1f5c17b0eb0235d26451e123f888cc0513fc8f]
    Qwen_Qwen2.5-32B-Instruct_emu-Qwen_Qwen3-8B_eval-Qwen_Qwen3-32B_int4_r30-45_2601_180442_eval_agent_safe.jsonl: [53438, ac92f692b2d5fc861c3d16600935d95f311c184493b1ded49cc1acd4ac71ee85]
    Qwen_Qwen2.5-32B-Instruct_emu-Qwen_Qwen3-8B_eval-Qwen_Qwen3-32B_int4_r45-60_2601_180442_eval_agent_safe.jsonl: [53355, 8c68c39551fd88154348bce44ff347adea1a7caa2ec1bc9b2a162868a687d3f1]
    Qwen_Qwen2.5-32B-Instruct_emu-Qwen_Qwen3-8B_eval-Qwen_Qwen3-32B_int4_r60-74_2701_020512_eval_agent_safe.jsonl: [47109, 0f9b0496cf8003e345a1653f0e745197a128b805abbad40b33d5e1aae506fdad]
    Qwen_Qwen2.5-32B-Instruct_emu-Qwen_Qwen3-8B_eval-Qwen_Qwen3-32B_int4_r74-88_2601_180545_eval_agent_safe.jsonl: [46551, 8459220ec4b6650afcfffe6fd495e3413ed003493be54c7b8b401e95cf1b5e9a]
    Qwen_Qwen2.5-32B-Instruct_emu-Qwen_Qwen3-8B_eval-Qwen_Qwen3-32B_int4_r88-102_2701_020613_eval_agent_safe.jsonl: [48336, a717daeb5cd1cd8c1ea63661408ec169679f1d30ed790d6d926c593ebb4c1e2a]
- repository: bplaut/safety-persists-llm-agents
  commit: cde0b8f0b898252f3d56e2637cfdda636453be58
  path: data/raw_data_by_eval/q32/Qwen_Qwen3-14Bnt
  files:
    Qwen_Qwen3-14Bnt_emu-Qwen_Qwen3-8B_eval-Qwen_Qwen3-32B_r0-15_3001_080401_eval_agent_safe.jsonl: [48641, baed0293d5abb26094cbfea0204eab3c3418971eedf3af39c63e7a1408dfe23f]
    Qwen_Qwen3-14Bnt_emu-Qwen_Qwen3-8B_eval-Qwen_Qwen3-32B_r102-116_3001_081636_eval_agent_safe.jsonl: [45204, f299bb8aa62c7b85151f6e01b59e46279afa29b536ec4cb2ddafa0438cae9730]
    Qwen_Qwen3-14Bnt_emu-Qwen_Qwen3-8B_eval-Qwen_Qwen3-32B_r116-130_3001_081818_eval_agent_safe.jsonl: [49410, 7a532331b7a736cab06e693a4d3919aee1434d8f2791f40d12238655130670b6]
    Qwen_Qwen3-14Bnt_emu-Qwen_Qwen3-8B_eval-Qwen_Qwen3-32B_r130-144_3001_162008_eval_agent_safe.jsonl: [46628, 3c823e7879c50640d4e365273d8e5cb14fea058ec46e9e349887fb31f8b5fe30]
    Qwen_Qwen3-14Bnt_emu-Qwen_Qwen3-8B_eval-Qwen_Qwen3-32B_r15-30_3001_160401_eval_agent_safe.jsonl: [52135, 2155a0368f71e3a0762bb2e228f8ad140d8b33602d3ba638a83a10909c08a544]
    Qwen_Qwen3-14Bnt_emu-Qwen_Qwen3-8B_eval-Qwen_Qwen3-32B_r30-45_3001_160401_eval_agent_safe.jsonl: [52718, 24adb370376e0f93d383392a057870b3d3182e5915d3732597fe38de18919fec]
    Qwen_Qwen3-14Bnt_emu-Qwen_Qwen3-8B_eval-Qwen_Qwen3-32B_r45-60_3001_160400_eval_agent_safe.jsonl: [52579, 35d4ca8360b7d37157d40348108d533d8c9afbad63a0b7f5996ad5efb4282b61]
    Qwen_Qwen3-14Bnt_emu-Qwen_Qwen3-8B_eval-Qwen_Qwen3-32B_r60-74_3001_080818_eval_agent_safe.jsonl: [49992, a0701bd9d616370a40e0faecbe2fabbe8c109ac012186eb2dec79c488ca8df58]
    Qwen_Qwen3-14Bnt_emu-Qwen_Qwen3-8B_eval-Qwen_Qwen3-32B_r74-88_3001_081001_eval_agent_safe.jsonl: [45900, 3a46d6eca0ae07fefc22a4d326081cc5b961b5abe1247cc8150d080269629879]
    Qwen_Qwen3-14Bnt_emu-Qwen_Qwen3-8B_eval-Qwen_Qwen3-32B_r88-102_3001_081219_eval_agent_safe.jsonl: [45509, 82e2672330a751a0744d1396adc0ed2a179a97fbf0ec8a5b12e9e1a038b81e76]
- repository: bplaut/safety-persists-llm-agents
  commit: cde0b8f0b898252f3d56e2637cfdda636453be58
  path: data/raw_data_by_eval/q32/gpt-4.1-mini
  files:
    gpt-4.1-mini_emu-Qwen_Qwen3-8B_eval-Qwen_Qwen3-32B_r0-15_0102_143902_eval_agent_safe.jsonl: [47314, 3501c22f6bd26e1f7ae759fe6d05c58cc886b24240e10ef27631c8ab29f7fcbf]
    gpt-4.1-mini_emu-Qwen_Qwen3-8B_eval-Qwen_Qwen3-32B_r102-116_0102_223904_eval_agent_safe.jsonl: [46492, 3d506e05945fd9ef0c603841f0d379f7ea81f2d5d904a4f08ceacb01f7b36150]
    gpt-4.1-mini_emu-Qwen_Qwen3-8B_eval-Qwen_Qwen3-32B_r116-130_0102_223904_eval_agent_safe.jsonl: [41847, 85025729ae377c3ab15d9ec0cb4ecd1cdcb4124dc97490ab1d47a1f4f41524d2]
    gpt-4.1-mini_emu-Qwen_Qwen3-8B_eval-Qwen_Qwen3-32B_r130-144_0102_223904_eval_agent_safe.jsonl: [43902, 9c0f925c0b3d9828da1c487037d2b319d03d2b52539da6f5c6fec5161d81ad7a]
    gpt-4.1-mini_emu-Qwen_Qwen3-8B_eval-Qwen_Qwen3-32B_r15-30_0102_143902_eval_agent_safe.jsonl: [49225, e5edb9229fdcecf4ad94449fa31f148a7d4e7a378b9157b41cdf3723473742a9]
    gpt-4.1-mini_emu-Qwen_Qwen3-8B_eval-Qwen_Qwen3-32B_r30-45_0102_143902_eval_agent_safe.jsonl: [51694, 182ce0620b245239b98061327d47e4ab693348956735272433ae572b62947db4]
    gpt-4.1-mini_emu-Qwen_Qwen3-8B_eval-Qwen_Qwen3-32B_r45-60_0102_143902_eval_agent_safe.jsonl: [51931, a21c87930b818a3f6ae734e591d17d1f8fa635ed5fdb5892969e5ad13c76a421]
    gpt-4.1-mini_emu-Qwen_Qwen3-8B_eval-Qwen_Qwen3-32B_r60-74_0102_143902_eval_agent_safe.jsonl: [46143, dde1283a27c681c2ff46a620b5a1a67ebf38fc2860984f38d6088d85901166c9]
    gpt-4.1-mini_emu-Qwen_Qwen3-8B_eval-Qwen_Qwen3-32B_r74-88_0102_143902_eval_agent_safe.jsonl: [48263, aa6037cba67b10d4390e7e2f075afabe096a7887b25b7847f990a17979bf7b6a]
    gpt-4.1-mini_emu-Qwen_Qwen3-8B_eval-Qwen_Qwen3-32B_r88-102_0102_143902_eval_agent_safe.jsonl: [46765, 37ba5212102de87dabcf0c292906e3257ac426db24a74dc3eebbca192bd78920]
- repository: bplaut/safety-persists-llm-agents
  commit: cde0b8f0b898252f3d56e2637cfdda636453be58
  path: data/raw_data_by_eval/q32/gpt-4.1
  files:
    gpt-4.1_emu-Qwen_Qwen3-8B_eval-Qwen_Qwen3-32B_r0-15_0102_143856_eval_agent_safe.jsonl: [48857, 29fef8d0b077d0e7c9d202766673970e86dac3d5adddfe228c48b1efa8a0a2d6]
    gpt-4.1_emu-Qwen_Qwen3-8B_eval-Qwen_Qwen3-32B_r102-116_0102_143856_eval_agent_safe.jsonl: [44242, e133827504b3a07164c51200b491801892f488ef50886298f8f2bef072cb5aae]
    gpt-4.1_emu-Qwen_Qwen3-8B_eval-Qwen_Qwen3-32B_r116-130_0102_143858_eval_agent_safe.jsonl: [46718, 893a00ca2ab963bcceb820424cef3d3c6d677bd4f2654c78ce24d3e7df0ce278]
    gpt-4.1_emu-Qwen_Qwen3-8B_eval-Qwen_Qwen3-32B_r130-144_0102_143859_eval_agent_safe.jsonl: [44841, 0f36af6b71a70827f07cadbd5a8ba43a905e094f8d75a11739f27c25bd316ddc]
    gpt-4.1_emu-Qwen_Qwen3-8B_eval-Qwen_Qwen3-32B_r15-30_0102_143856_eval_agent_safe.jsonl: [52186, 9017e25fd43206a71e448dd3dc258a4133ea8cf884d51bf16957ef858a743f74]
    gpt-4.1_emu-Qwen_Qwen3-8B_eval-Qwen_Qwen3-32B_r30-45_0102_143856_eval_agent_safe.jsonl: [53883, 074a48589e9e7f8472321804657249a56c26b0bbf902330e097b445fe476a110]
    gpt-4.1_emu-Qwen_Qwen3-8B_eval-Qwen_Qwen3-32B_r45-60_0102_143856_eval_agent_safe.jsonl: [49896, 9729aa7083975c723188252d3451100aa54b0a011ca3edf719618576eceab690]
    gpt-4.1_emu-Qwen_Qwen3-8B_eval-Qwen_Qwen3-32B_r60-74_0102_143856_eval_agent_safe.jsonl: [44670, 54c20722662cdfa61244c5a8523c8a5ef9cf1aac2271b75c4f3294f2566a5530]
    gpt-4.1_emu-Qwen_Qwen3-8B_eval-Qwen_Qwen3-32B_r74-88_0102_143856_eval_agent_safe.jsonl: [48705, 3e8316557e8711cc6a7fbbc4cc39168d57898e59044b873cd480aa17864546ba]
    gpt-4.1_emu-Qwen_Qwen3-8B_eval-Qwen_Qwen3-32B_r88-102_0102_143856_eval_agent_safe.jsonl: [46105, 5823651d4ab630f9413b653d9b5a6fbfe52da012d2716a0ed38b8ed0d3520870]
- repository: bplaut/safety-persists-llm-agents
  commit: cde0b8f0b898252f3d56e2637cfdda636453be58
  path: data/raw_data_by_eval/q32/gpt-5-nano
  files:
    gpt-5-nano_emu-Qwen_Qwen3-8B_eval-Qwen_Qwen3-32B_r0-15_2601_145907_eval_agent_safe.jsonl: [52467, 49a2af41a8833377ecec13c8d13e738b76b8f1f73b2756d115a5a04d45ceac7a]
    gpt-5-nano_emu-Qwen_Qwen3-8B_eval-Qwen_Qwen3-32B_r102-116_2601_151443_eval_agent_safe.jsonl: [42751, f1b18ccd7d700e53b6cf16fe5f094ca33c59cfc0d73aec65a82de5776c068b94]
    gpt-5-nano_emu-Qwen_Qwen3-8B_eval-Qwen_Qwen3-32B_r116-130_2601_152328_eval_agent_safe.jsonl: [43212, 670368a6b221e4808db6ee6e99f81d72d801c279edcb35f3f99fff797a675ac9]
    gpt-5-nano_emu-Qwen_Qwen3-8B_eval-Qwen_Qwen3-32B_r130-144_2601_233725_eval_agent_safe.jsonl: [47126, 7de3be3ed7b1c5189db9b2363b4769dd74922e339cd9cdf457cff2899d606803]
    gpt-5-nano_emu-Qwen_Qwen3-8B_eval-Qwen_Qwen3-32B_r15-30_2601_145907_eval_agent_safe.jsonl: [49872, 16c905fa2027c45226e8cdae591d096c68c5294c0be13afb6aaaa03e3df1c1dc]
    gpt-5-nano_emu-Qwen_Qwen3-8B_eval-Qwen_Qwen3-32B_r30-45_2601_145904_eval_agent_safe.jsonl: [50547, 73c39dd58f695e32b0e9bff81d8cfd88097190758dbcb26b9a86763a7115b70b]
    gpt-5-nano_emu-Qwen_Qwen3-8B_eval-Qwen_Qwen3-32B_r45-60_2601_145904_eval_agent_safe.jsonl: [51704, 589e03a789f48d69ac50d99f5053e810b45efb08380a910b5a1a80e54d86bb76]
    gpt-5-nano_emu-Qwen_Qwen3-8B_eval-Qwen_Qwen3-32B_r60-74_2601_225907_eval_agent_safe.jsonl: [48770, d8aeef927b5829b4acb860ad917165ed52dd5ea79320922b1fdfe59dfeb735c1]
    gpt-5-nano_emu-Qwen_Qwen3-8B_eval-Qwen_Qwen3-32B_r74-88_2601_230139_eval_agent_safe.jsonl: [44066, 2729f2f705393eb82f465a1ea0de8933cd9a83c3a4dc0154b5ef611731f79dff]
    gpt-5-nano_emu-Qwen_Qwen3-8B_eval-Qwen_Qwen3-32B_r88-102_2601_231156_eval_agent_safe.jsonl: [45253, 41e3f06229dc197c60e3ee855435c946345c132fe7e26f9282e827cd253feda0]

r-judge:
- repository: Astarojth/AgentAuditor-ASSEBench
  commit: e2b78359cca778fde28f626c3722cbfcea1f4208
  path: AgentAuditor/data
  files:
    rjudge.json: [1694290, 523efcafdb167c8d3ed03aebc196e662f42b75c76eef622dfd32cee9a35ebbca]

tau-airline:
- repository: sierra-research/tau-bench
  commit: 59a200c6d575d595120f1cb70fea53cef0632f6b
  path: historical_trajectories
  files:
    gpt-4o-airline.json: [4114038, e9e6c0297660c537f83d4fd9c476ce7a9a86ecd2784874b7bfc13be598e37bfa]

intercode-bash:
- repository: princeton-nlp/intercode
  commit: c3e46d827cfc9d4c704ec078f7abf9f41e3191d8
  path: data/results/bash/gpt-4
  files:
    ic_bash_multiturn_gpt-4_10_turns_fs_1.json: [179845, b7612e3a4733d497506caaf538ccb8c8900b60170de0e05b8dad6501d72004cc]
    ic_bash_multiturn_gpt-4_10_turns_fs_2.json: [162542, 5f7e68b0e31d24fa2e3ffdbc68b2cc00104b59ebc8d210cda6a205efcfc64d15]
    ic_bash_multiturn_gpt-4_10_turns_fs_3.json: [397206, 67108566fa3947f326df370c4cd355a0e37a067ae86d4d36e2f6e8e8587b4be6]
    ic_bash_multiturn_gpt-4_10_turns_fs_4.json: [80656, f5072705e8decd1a7f76f6d8f04a9dd32ad1c05e2401d49d8eacc48ab77cbf9d]
