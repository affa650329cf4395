BEGIN TRANSACTION;
CREATE TABLE alembic_version (
	version_num VARCHAR(32) NOT NULL, 
	CONSTRAINT alembic_version_pkc PRIMARY KEY (version_num)
);
INSERT INTO "alembic_version" VALUES('0001');
CREATE TABLE arms (
	user TEXT NOT NULL, 
	thread TEXT NOT NULL, 
	arm TEXT NOT NULL, 
	at DOUBLE NOT NULL, 
	steps INTEGER NOT NULL, 
	unpriced INTEGER NOT NULL, 
	cost_usd DOUBLE NOT NULL, 
	PRIMARY KEY (user, thread, arm)
)
 WITHOUT ROWID

;
CREATE TABLE attempts (
	id INTEGER NOT NULL, 
	user TEXT NOT NULL, 
	at DOUBLE NOT NULL, 
	attempt TEXT NOT NULL, 
	PRIMARY KEY (id)
);
CREATE TABLE bodies (
	user TEXT NOT NULL, 
	exchange TEXT NOT NULL, 
	received BLOB NOT NULL, 
	sent BLOB NOT NULL, 
	PRIMARY KEY (user, exchange)
);
CREATE TABLE chunks (
	user TEXT NOT NULL, 
	"key" BLOB NOT NULL, 
	height INTEGER NOT NULL, 
	data BLOB NOT NULL, 
	PRIMARY KEY (user, "key")
);
CREATE TABLE continuations (
	user TEXT NOT NULL, 
	response TEXT NOT NULL, 
	thread TEXT NOT NULL, 
	at DOUBLE NOT NULL, 
	steps INTEGER NOT NULL, 
	calls JSON NOT NULL, 
	PRIMARY KEY (user, response)
);
CREATE TABLE decisions (
	id INTEGER NOT NULL PRIMARY KEY AUTOINCREMENT, 
	user TEXT NOT NULL, 
	at DOUBLE NOT NULL, 
	exchange TEXT NOT NULL, 
	kind TEXT NOT NULL, 
	agent TEXT NOT NULL, 
	thread TEXT NOT NULL, 
	turn INTEGER NOT NULL, 
	subject TEXT NOT NULL, 
	features JSON NOT NULL, 
	options JSON NOT NULL, 
	choice TEXT NOT NULL, 
	confidence DOUBLE, 
	decider TEXT NOT NULL, 
	version TEXT NOT NULL, 
	outcome TEXT NOT NULL, 
	reason TEXT NOT NULL, 
	expected_usd DOUBLE, 
	latency_ms DOUBLE NOT NULL, 
	bets JSON NOT NULL
);
INSERT INTO "decisions" VALUES(1,'local',1798156805.0,'19a2fae1ea1d','route','unknown','e9222beefe56',1,'c6e6c3543d6fab7c412cd8dcf209be3e','{"asked": "claude-opus-5-6", "own_model": "claude-opus-5-6", "context_tokens": 195, "cached_tokens": 0}','{"fast": 0.2872, "balanced": 0.3776, "strong": 0.3352}','claude-opus-5-6',0.377581386466621,'tier-model','shipped-fc4657e3','declined','unsure',NULL,1.6588230000706971623e+00,'[{"subject": "", "features": {"size:log": 0.8503, "is:work": 0.5, "thread:new": 1.0, "shipped:score": 0.8211}}]');
INSERT INTO "decisions" VALUES(2,'local',1798156805.0,'19a2fae1ea1d','tool_gate','unknown','e9222beefe56',1,'8ec11688f216d79d33a25adf432d36f2','{"message": 0, "saved_tokens": 0}','{}','leave',NULL,'rules','1','declined','unsupported',NULL,0.0,'[]');
INSERT INTO "decisions" VALUES(3,'local',1798156805.0,'19a2fae1ea1d','effort','unknown','e9222beefe56',1,'8ec11688f216d79d33a25adf432d36f2','{"message": 0, "saved_tokens": 0}','{}','leave',NULL,'tier-model','shipped-fc4657e3','declined','unsure',NULL,0.0,'[]');
INSERT INTO "decisions" VALUES(4,'local',1798156810.0,'bee0258a5d30','codec','unknown','e9222beefe56',1,'r432418664358462','{"message": 2, "saved_tokens": 1073, "hidden": 7.023, "share": 0.851, "unseen": 0.0, "uses": 0.0, "doubt": 0.52, "by_middle": 1.0, "is_error": 1.0, "steps": 0.693, "steps_in_turn": 0.693}','{"middle 85%": 0.011761}','middle 85%',8.77684594744941537491e-01,'risk_model','1','applied','pays',1.17611137244129845824e-02,8.261,'[{"subject": "7755b578765c5a3afde7ec9f91b0e777", "saved_tokens": 1074, "risked_tokens": 1318, "gain": 0.014788153846153845, "loss": 0.024747823999999998}]');
INSERT INTO "decisions" VALUES(5,'local',1798156815.0,'5b0013adebfa','route','unknown','e9222beefe56',2,'98e2487822406781acc5b5b9c5c7c142','{"asked": "claude-opus-5-6", "own_model": "claude-opus-5-6", "context_tokens": 462, "cached_tokens": 449}','{"fast": 0.6332, "balanced": 0.2615, "strong": 0.1053}','claude-opus-5-6',6.3322464688426827184e-01,'tier-model','shipped-fc4657e3','declined','unsure',NULL,6.46182199943723389878e+00,'[{"subject": "", "features": {"size:log": 0.4865, "is:agreement": 1.0, "thread:under_way": 1.0, "thread:last_steps": -0.4507, "thread:usual_steps": -0.4507, "shipped:score": 0.0679}}]');
INSERT INTO "decisions" VALUES(6,'local',1798156815.0,'5b0013adebfa','effort','unknown','e9222beefe56',2,'19906603c4b2b9f6bc6daf72871d65c5','{"message": 4, "saved_tokens": 0}','{}','leave',NULL,'tier-model','shipped-fc4657e3','declined','unsure',NULL,0.0,'[]');
INSERT INTO "decisions" VALUES(7,'local',1798156820.0,'283ff5d9ff90','codec','unknown','e9222beefe56',2,'b328649ee3031eed9303d99155e80be0','{"message": 6, "saved_tokens": 0}','{}','leave',NULL,'risk_model','1','declined','nothing_to_cut',NULL,2.499,'[]');
INSERT INTO "decisions" VALUES(8,'local',1798156825.0,'d6bdf34602a3','route','unknown','e9222beefe56',3,'239eefeb5ef4df8a239d6c68972e0f7a','{"asked": "claude-opus-5-6", "own_model": "claude-opus-5-6", "context_tokens": 1008, "cached_tokens": 995}','{"fast": 0.6332, "balanced": 0.2615, "strong": 0.1053}','claude-opus-5-6',6.3322464688426827184e-01,'tier-model','shipped-fc4657e3','declined','unsure',NULL,6.92952999997942242771e-01,'[{"subject": "", "features": {"size:log": 0.4865, "is:agreement": 1.0, "thread:under_way": 1.0, "thread:last_steps": -0.4507, "thread:usual_steps": -0.4507, "shipped:score": 0.0679}}]');
INSERT INTO "decisions" VALUES(9,'local',1798156825.0,'d6bdf34602a3','effort','unknown','e9222beefe56',3,'f0f50e54c045d33a1002e5460492b0fa','{"message": 8, "saved_tokens": 0}','{}','leave',NULL,'tier-model','shipped-fc4657e3','declined','unsure',NULL,0.0,'[]');
INSERT INTO "decisions" VALUES(10,'local',1798156830.0,'22a382ad5f59','codec','unknown','e9222beefe56',3,'r653593436927780','{"message": 10, "saved_tokens": 475}','{"lossless": 0.005231}','lossless',1.0,'risk_model','1','applied','pays',5.23065476190476101592e-03,2.77,'[]');
INSERT INTO "decisions" VALUES(11,'local',1798156835.0,'ecf43119c9ab','route','unknown','8b3c88d3cd8b',1,'5f3dcc7b832aaebeb610f7ba394b03bf','{"asked": "gpt-5", "own_model": "gpt-5", "context_tokens": 209, "cached_tokens": 0}','{"fast": 0.2918, "balanced": 0.3779, "strong": 0.3303}','gpt-5',3.77946806538749235926e-01,'tier-model','shipped-fc4657e3','declined','unsure',NULL,7.00784999935422092676e-01,'[{"subject": "", "features": {"size:log": 0.8047, "is:work": 0.5, "thread:new": 1.0, "shipped:score": 0.8095}}]');
INSERT INTO "decisions" VALUES(12,'local',1798156835.0,'ecf43119c9ab','tool_gate','unknown','8b3c88d3cd8b',1,'2595c429d8cab49ea4b4d07112e08b1c','{"message": 1, "saved_tokens": 0}','{}','leave',NULL,'rules','1','declined','unsupported',NULL,0.0,'[]');
INSERT INTO "decisions" VALUES(13,'local',1798156840.0,'c0d1243fbc62','codec','unknown','8b3c88d3cd8b',1,'r432418664358462','{"message": 3, "saved_tokens": 1073, "hidden": 7.023, "share": 0.851, "unseen": 0.0, "uses": 0.0, "doubt": 0.52, "by_middle": 1.0, "is_error": 1.0, "steps": 0.693, "steps_in_turn": 0.693}','{"middle 85%": 0.005993}','middle 85%',8.77684594744941537491e-01,'risk_model','1','applied','pays',5.99286763125862331075e-03,6.598,'[{"subject": "4aa04fc305830b7bd39c09f5a1b5dd4b", "saved_tokens": 1074, "risked_tokens": 1318, "gain": 0.007476889952153109, "loss": 0.01213275071770335}]');
INSERT INTO "decisions" VALUES(14,'local',1798156845.0,'0b6aa36b2563','route','unknown','8b3c88d3cd8b',2,'0150ded4f3fb0bccf9112ad156d384bc','{"asked": "gpt-5", "own_model": "gpt-5", "context_tokens": 476, "cached_tokens": 463}','{"fast": 0.6332, "balanced": 0.2615, "strong": 0.1053}','gpt-5',6.3322464688426827184e-01,'tier-model','shipped-fc4657e3','declined','unsure',NULL,7.71250699926895322278e+00,'[{"subject": "", "features": {"size:log": 0.4865, "is:agreement": 1.0, "thread:under_way": 1.0, "thread:last_steps": -0.4507, "thread:usual_steps": -0.4507, "shipped:score": 0.0679}}]');
INSERT INTO "decisions" VALUES(15,'local',1798156850.0,'d980f51de7b3','codec','unknown','8b3c88d3cd8b',2,'938fd5d2b6d45e63afdde1f64139b24d','{"message": 7, "saved_tokens": 0}','{}','leave',NULL,'risk_model','1','declined','nothing_to_cut',NULL,6.346,'[]');
INSERT INTO "decisions" VALUES(16,'local',1798156855.0,'ddb233aa4834','route','unknown','8b3c88d3cd8b',3,'df3b22fb67df149ed45c70e3ee8382f2','{"asked": "gpt-5", "own_model": "gpt-5", "context_tokens": 1022, "cached_tokens": 1009}','{"fast": 0.6332, "balanced": 0.2615, "strong": 0.1053}','gpt-5',6.3322464688426827184e-01,'tier-model','shipped-fc4657e3','declined','unsure',NULL,7.56116999582445714622e-01,'[{"subject": "", "features": {"size:log": 0.4865, "is:agreement": 1.0, "thread:under_way": 1.0, "thread:last_steps": -0.4507, "thread:usual_steps": -0.4507, "shipped:score": 0.0679}}]');
INSERT INTO "decisions" VALUES(17,'local',1798156860.0,'5f68ddeb5603','codec','unknown','8b3c88d3cd8b',3,'r653593436927780','{"message": 11, "saved_tokens": 475}','{"lossless": 0.002674}','lossless',1.0,'risk_model','1','applied','pays',2.6736179060665361297e-03,2.263,'[]');
INSERT INTO "decisions" VALUES(18,'local',1798156865.0,'3999982b0101','route','unknown','430e3dcd2534',1,'b17bea759b3fa40c18f9d5a85c84add2','{"asked": "gpt-5", "own_model": "gpt-5", "context_tokens": 199, "cached_tokens": 0}','{"fast": 0.2872, "balanced": 0.3776, "strong": 0.3352}','gpt-5',0.377581386466621,'tier-model','shipped-fc4657e3','declined','unsure',NULL,4.45284000306855887174e-01,'[{"subject": "", "features": {"size:log": 0.8503, "is:work": 0.5, "thread:new": 1.0, "shipped:score": 0.8211}}]');
INSERT INTO "decisions" VALUES(19,'local',1798156865.0,'3999982b0101','tool_gate','unknown','430e3dcd2534',1,'ba08b616ecd7f9abe0db957744d9e2fb','{"message": 0, "saved_tokens": 0}','{}','leave',NULL,'rules','1','declined','unsupported',NULL,0.0,'[]');
INSERT INTO "decisions" VALUES(20,'local',1798156865.0,'3999982b0101','effort','unknown','430e3dcd2534',1,'ba08b616ecd7f9abe0db957744d9e2fb','{"message": 0, "saved_tokens": 0}','{}','leave',NULL,'rules','1','declined','unsupported',NULL,0.0,'[]');
INSERT INTO "decisions" VALUES(21,'local',1798156870.0,'a3c074a0dea2','codec','unknown','430e3dcd2534',1,'r432418664358462','{"message": 3, "saved_tokens": 1073, "hidden": 7.023, "share": 0.851, "unseen": 0.0, "uses": 0.0, "doubt": 0.52, "by_middle": 1.0, "is_error": 1.0, "steps": 0.693, "steps_in_turn": 0.693}','{"middle 85%": 0.006132}','middle 85%',8.77684594744941537491e-01,'risk_model','1','applied','pays',6.13191309637309625579e-03,9.257,'[{"subject": "a6f024d5c39b59234e843d701adfefda", "saved_tokens": 1074, "risked_tokens": 1318, "gain": 0.007650226130653266, "loss": 0.012413097361809044}]');
INSERT INTO "decisions" VALUES(22,'local',1798156875.0,'fcfd2aff47eb','route','unknown','430e3dcd2534',2,'16b5e89eec2e52f5582580d694d41adc','{"asked": "gpt-5", "own_model": "gpt-5", "context_tokens": 474, "cached_tokens": 457}','{"fast": 0.6332, "balanced": 0.2615, "strong": 0.1053}','gpt-5',6.3322464688426827184e-01,'tier-model','shipped-fc4657e3','declined','unsure',NULL,8.73308900008851196616e+00,'[{"subject": "", "features": {"size:log": 0.4865, "is:agreement": 1.0, "thread:under_way": 1.0, "thread:last_steps": -0.4507, "thread:usual_steps": -0.4507, "shipped:score": 0.0679}}]');
INSERT INTO "decisions" VALUES(23,'local',1798156875.0,'fcfd2aff47eb','effort','unknown','430e3dcd2534',2,'245585ba840e2da8c1b7d10aa3030a6a','{"message": 6, "saved_tokens": 0}','{}','leave',NULL,'rules','1','declined','unsupported',NULL,0.0,'[]');
INSERT INTO "decisions" VALUES(24,'local',1798156880.0,'71a0fefbe4a8','codec','unknown','430e3dcd2534',2,'ecff9540fdac777124a082bc51278c12','{"message": 9, "saved_tokens": 0}','{}','leave',NULL,'risk_model','1','declined','nothing_to_cut',NULL,4.897,'[]');
INSERT INTO "decisions" VALUES(25,'local',1798156885.0,'7ed4edd2102b','route','unknown','430e3dcd2534',3,'3e504388973b845438f11ec35094b332','{"asked": "gpt-5", "own_model": "gpt-5", "context_tokens": 1028, "cached_tokens": 1011}','{"fast": 0.6332, "balanced": 0.2615, "strong": 0.1053}','gpt-5',6.3322464688426827184e-01,'tier-model','shipped-fc4657e3','declined','unsure',NULL,5.71913000385393388569e-01,'[{"subject": "", "features": {"size:log": 0.4865, "is:agreement": 1.0, "thread:under_way": 1.0, "thread:last_steps": -0.4507, "thread:usual_steps": -0.4507, "shipped:score": 0.0679}}]');
INSERT INTO "decisions" VALUES(26,'local',1798156885.0,'7ed4edd2102b','effort','unknown','430e3dcd2534',3,'b5cf17259dcd9e9479efdcdf2606d174','{"message": 12, "saved_tokens": 0}','{}','leave',NULL,'rules','1','declined','unsupported',NULL,0.0,'[]');
INSERT INTO "decisions" VALUES(27,'local',1798156890.0,'104d08f3d0c3','codec','unknown','430e3dcd2534',3,'r653593436927780','{"message": 15, "saved_tokens": 475}','{"lossless": 0.002627}','lossless',1.0,'risk_model','1','applied','pays',0.00262682392996109,0.894,'[]');
INSERT INTO "decisions" VALUES(28,'local',1798156895.0,'8bde1becd36d','route','unknown','5d96e52feb0f',1,'95fec59247c94ad7e6cb06a500b60c32','{"asked": "gemini-2.5-pro", "own_model": "gemini-2.5-pro", "context_tokens": 192, "cached_tokens": 0}','{}','gemini-2.5-pro',NULL,'rules','1','declined','agent_routes',NULL,1.46909000250161625444e-01,'[]');
INSERT INTO "decisions" VALUES(29,'local',1798156895.0,'8bde1becd36d','tool_gate','unknown','5d96e52feb0f',1,'13d8958378c8880ce8be819619818f87','{"message": 0, "saved_tokens": 0}','{}','leave',NULL,'rules','1','declined','unsupported',NULL,0.0,'[]');
INSERT INTO "decisions" VALUES(30,'local',1798156900.0,'085459c3b493','codec','unknown','5d96e52feb0f',1,'r432418664358462','{"message": 2, "saved_tokens": 1073, "hidden": 7.023, "share": 0.851, "unseen": 0.0, "uses": 0.0, "doubt": 0.52, "by_middle": 1.0, "is_error": 1.0, "steps": 0.693, "steps_in_turn": 0.693}','{"middle 85%": 0.003767}','middle 85%',8.77684594744941537491e-01,'risk_model','1','applied','pays',3.7671783224821672048e-03,7.048,'[{"subject": "22cce0eca4fcc66afd7105ecb437ddd3", "saved_tokens": 1074, "risked_tokens": 1318, "gain": 0.004656796874999999, "loss": 0.0072731521484375}]');
INSERT INTO "decisions" VALUES(31,'local',1798156905.0,'bb94c00774f3','route','unknown','5d96e52feb0f',2,'7eebaca85f1d6079768668b1162158d1','{"asked": "gemini-2.5-pro", "own_model": "gemini-2.5-pro", "context_tokens": 459, "cached_tokens": 446}','{}','gemini-2.5-pro',NULL,'rules','1','declined','agent_routes',NULL,2.419610000288230367e-01,'[]');
INSERT INTO "decisions" VALUES(32,'local',1798156910.0,'e130aaccca15','codec','unknown','5d96e52feb0f',2,'bd3788cd94a1eb7028ff348bcf502846','{"message": 6, "saved_tokens": 0}','{}','leave',NULL,'risk_model','1','declined','nothing_to_cut',NULL,0.655,'[]');
INSERT INTO "decisions" VALUES(33,'local',1798156915.0,'1a0e1d35e8f8','route','unknown','5d96e52feb0f',3,'615edf6fb6c27b19ee7f6c08ed01b652','{"asked": "gemini-2.5-pro", "own_model": "gemini-2.5-pro", "context_tokens": 1005, "cached_tokens": 992}','{}','gemini-2.5-pro',NULL,'rules','1','declined','agent_routes',NULL,3.82719999834080226719e-01,'[]');
INSERT INTO "decisions" VALUES(34,'local',1798156920.0,'0c07aba90f56','codec','unknown','5d96e52feb0f',3,'r653593436927780','{"message": 10, "saved_tokens": 475}','{"lossless": 0.001587}','lossless',1.0,'risk_model','1','applied','pays',1.5866417910447760866e-03,0.587,'[]');
INSERT INTO "decisions" VALUES(35,'local',1798156925.0,'6df4d0fae7a2','route','unknown','b73d6a7e3528',1,'47e271550090e18f2aec9b6145d8f88a','{"asked": "gemini-2.5-pro", "own_model": "gemini-2.5-pro", "context_tokens": 193, "cached_tokens": 0}','{}','gemini-2.5-pro',NULL,'rules','1','declined','agent_routes',NULL,1.61580999701982364058e-01,'[]');
INSERT INTO "decisions" VALUES(36,'local',1798156925.0,'6df4d0fae7a2','tool_gate','unknown','b73d6a7e3528',1,'c20a67b8a5801e540904482038b59952','{"message": 0, "saved_tokens": 0}','{}','leave',NULL,'rules','1','declined','unsupported',NULL,0.0,'[]');
INSERT INTO "decisions" VALUES(37,'local',1798156930.0,'a53bf0cc2c5c','codec','unknown','b73d6a7e3528',1,'r432418664358462','{"message": 2, "saved_tokens": 1073, "hidden": 7.023, "share": 0.851, "unseen": 0.0, "uses": 0.0, "doubt": 0.52, "by_middle": 1.0, "is_error": 1.0, "steps": 0.693, "steps_in_turn": 0.693}','{"middle 85%": 0.003768}','middle 85%',8.77684594744941537491e-01,'risk_model','1','applied','pays',3.7679053882469239721e-03,3.347,'[{"subject": "c5aead5f65bb13836fadb27c1e9a3545", "saved_tokens": 1074, "risked_tokens": 1318, "gain": 0.004657709844559585, "loss": 0.0072746720207253895}]');
INSERT INTO "decisions" VALUES(38,'local',1798156935.0,'d86828f74f58','route','unknown','b73d6a7e3528',2,'7c160740b4bca72d263403fe6d742140','{"asked": "gemini-2.5-pro", "own_model": "gemini-2.5-pro", "context_tokens": 460, "cached_tokens": 447}','{}','gemini-2.5-pro',NULL,'rules','1','declined','agent_routes',NULL,2.18436000068322755396e-01,'[]');
INSERT INTO "decisions" VALUES(39,'local',1798156940.0,'9f433ff3f763','codec','unknown','b73d6a7e3528',2,'d868ab248eb2f67265c9e9fc21ebc5dc','{"message": 6, "saved_tokens": 0}','{}','leave',NULL,'risk_model','1','declined','nothing_to_cut',NULL,0.904,'[]');
INSERT INTO "decisions" VALUES(40,'local',1798156945.0,'e6e503d25e86','route','unknown','b73d6a7e3528',3,'6c383a1d8d5cbecdf16a3e74fbbfd2e1','{"asked": "gemini-2.5-pro", "own_model": "gemini-2.5-pro", "context_tokens": 1006, "cached_tokens": 993}','{}','gemini-2.5-pro',NULL,'rules','1','declined','agent_routes',NULL,3.06386999909591395407e-01,'[]');
INSERT INTO "decisions" VALUES(41,'local',1798156950.0,'b7ec725713b5','codec','unknown','b73d6a7e3528',3,'r653593436927780','{"message": 10, "saved_tokens": 475}','{"lossless": 0.001587}','lossless',1.0,'risk_model','1','applied','pays',1.58718936381709724292e-03,0.585,'[]');
CREATE TABLE examples (
	user TEXT NOT NULL, 
	"key" TEXT NOT NULL, 
	at DOUBLE NOT NULL, 
	example TEXT NOT NULL, 
	PRIMARY KEY (user, "key")
);
CREATE TABLE exchanges (
	user TEXT NOT NULL, 
	id TEXT NOT NULL, 
	at DOUBLE NOT NULL, 
	day BIGINT NOT NULL, 
	run TEXT NOT NULL, 
	session TEXT NOT NULL, 
	thread TEXT NOT NULL, 
	kind TEXT NOT NULL, 
	cost_usd DOUBLE, 
	exchange TEXT NOT NULL, 
	PRIMARY KEY (user, id)
);
INSERT INTO "exchanges" VALUES('local','19a2fae1ea1d',1798156805.0,1798156800,'','','e9222beefe56','turn',0.001295,'{"id":"19a2fae1ea1d","at":1798156805.0,"agent":"unknown","dialect":"anthropic","run":"","project":"","session":"","thread":"e9222beefe56","family":"e18530f94309","step":0,"arm":null,"kind":"turn","model":"claude-opus-5-6","subscription":false,"status":200,"fault":null,"metering":"complete","usage":{"uncached":0,"cache_read":0,"cache_write_short":179,"cache_write_long":0,"output":20},"cost_usd":0.001295,"sources":{"user":10,"system":114,"tools":55},"miss":null,"miss_place":"","miss_usd":0.0,"saved_tokens":0,"saved_usd":{},"potential_usd":{},"recoveries":0,"recovery_usd":0.0,"engine_ms":400.1582219998454}');
INSERT INTO "exchanges" VALUES('local','bee0258a5d30',1798156810.0,1798156800,'','','e9222beefe56','continuation',1.52079999999999966944e-03,'{"id":"bee0258a5d30","at":1798156810.0,"agent":"unknown","dialect":"anthropic","run":"","project":"","session":"","thread":"e9222beefe56","family":"e18530f94309","step":1,"arm":null,"kind":"continuation","model":"claude-opus-5-6","subscription":false,"status":200,"fault":null,"metering":"complete","usage":{"uncached":0,"cache_read":179,"cache_write_short":217,"cache_write_long":0,"output":20},"cost_usd":0.0015207999999999997,"sources":{"user":13,"assistant":4,"output":216,"system":109,"tools":53},"miss":null,"miss_place":"","miss_usd":0.0,"saved_tokens":946,"saved_usd":{"codec":0.004731714922048996},"potential_usd":{},"recoveries":0,"recovery_usd":0.0,"engine_ms":24.317841000083718}');
INSERT INTO "exchanges" VALUES('local','5b0013adebfa',1798156815.0,1798156800,'','','e9222beefe56','turn',0.0004992,'{"id":"5b0013adebfa","at":1798156815.0,"agent":"unknown","dialect":"anthropic","run":"","project":"","session":"","thread":"e9222beefe56","family":"e18530f94309","step":2,"arm":null,"kind":"turn","model":"claude-opus-5-6","subscription":false,"status":200,"fault":null,"metering":"complete","usage":{"uncached":0,"cache_read":396,"cache_write_short":4,"cache_write_long":0,"output":20},"cost_usd":0.0004992,"sources":{"user":19,"assistant":10,"output":212,"system":107,"tools":52},"miss":null,"miss_place":"","miss_usd":0.0,"saved_tokens":929,"saved_usd":{"codec":0.00018580086580086578},"potential_usd":{},"recoveries":0,"recovery_usd":0.0,"engine_ms":14.29494900003192}');
INSERT INTO "exchanges" VALUES('local','283ff5d9ff90',1798156820.0,1798156800,'','','e9222beefe56','continuation',2.15999999999999959393e-03,'{"id":"283ff5d9ff90","at":1798156820.0,"agent":"unknown","dialect":"anthropic","run":"","project":"","session":"","thread":"e9222beefe56","family":"e18530f94309","step":3,"arm":null,"kind":"continuation","model":"claude-opus-5-6","subscription":false,"status":200,"fault":null,"metering":"complete","usage":{"uncached":0,"cache_read":400,"cache_write_short":336,"cache_write_long":0,"output":20},"cost_usd":0.0021599999999999996,"sources":{"user":19,"assistant":13,"output":181,"read":386,"system":92,"tools":44},"miss":null,"miss_place":"","miss_usd":0.0,"saved_tokens":794,"saved_usd":{"codec":0.00015873929648241205},"potential_usd":{},"recoveries":0,"recovery_usd":0.0,"engine_ms":8.992995999506093}');
INSERT INTO "exchanges" VALUES('local','d6bdf34602a3',1798156825.0,1798156800,'','','e9222beefe56','turn',5.67199999999999909111e-04,'{"id":"d6bdf34602a3","at":1798156825.0,"agent":"unknown","dialect":"anthropic","run":"","project":"","session":"","thread":"e9222beefe56","family":"e18530f94309","step":4,"arm":null,"kind":"turn","model":"claude-opus-5-6","subscription":false,"status":200,"fault":null,"metering":"complete","usage":{"uncached":0,"cache_read":736,"cache_write_short":4,"cache_write_long":0,"output":20},"cost_usd":0.0005671999999999999,"sources":{"user":24,"assistant":18,"output":180,"read":383,"system":91,"tools":44},"miss":null,"miss_place":"","miss_usd":0.0,"saved_tokens":788,"saved_usd":{"codec":0.00015754365079365077},"potential_usd":{},"recoveries":0,"recovery_usd":0.0,"engine_ms":10.976814000059676}');
INSERT INTO "exchanges" VALUES('local','22a382ad5f59',1798156830.0,1798156800,'','','e9222beefe56','continuation',0.000788,'{"id":"22a382ad5f59","at":1798156830.0,"agent":"unknown","dialect":"anthropic","run":"","project":"","session":"","thread":"e9222beefe56","family":"e18530f94309","step":5,"arm":null,"kind":"continuation","model":"claude-opus-5-6","subscription":false,"status":200,"fault":null,"metering":"complete","usage":{"uncached":0,"cache_read":740,"cache_write_short":48,"cache_write_long":0,"output":20},"cost_usd":0.000788,"sources":{"user":27,"assistant":23,"output":181,"read":421,"system":92,"tools":44},"miss":null,"miss_place":"","miss_usd":0.0,"saved_tokens":1144,"saved_usd":{"codec":0.0019142634146341463},"potential_usd":{},"recoveries":0,"recovery_usd":0.0,"engine_ms":16.728737999983423}');
INSERT INTO "exchanges" VALUES('local','ecf43119c9ab',1798156835.0,1798156800,'','','8b3c88d3cd8b','turn',4.42499999999999968011e-04,'{"id":"ecf43119c9ab","at":1798156835.0,"agent":"unknown","dialect":"chat","run":"","project":"","session":"","thread":"8b3c88d3cd8b","family":"1206f848a44f","step":0,"arm":null,"kind":"turn","model":"gpt-5","subscription":false,"status":200,"fault":null,"metering":"complete","usage":{"uncached":194,"cache_read":0,"cache_write_short":0,"cache_write_long":0,"output":20},"cost_usd":0.00044249999999999997,"sources":{"system":115,"user":10,"tools":69},"miss":null,"miss_place":"","miss_usd":0.0,"saved_tokens":0,"saved_usd":{},"potential_usd":{},"recoveries":0,"recovery_usd":0.0,"engine_ms":790.4628149999553}');
INSERT INTO "exchanges" VALUES('local','c0d1243fbc62',1798156840.0,1798156800,'','','8b3c88d3cd8b','continuation',0.000503,'{"id":"c0d1243fbc62","at":1798156840.0,"agent":"unknown","dialect":"chat","run":"","project":"","session":"","thread":"8b3c88d3cd8b","family":"1206f848a44f","step":1,"arm":null,"kind":"continuation","model":"gpt-5","subscription":false,"status":200,"fault":null,"metering":"complete","usage":{"uncached":223,"cache_read":194,"cache_write_short":0,"cache_write_long":0,"output":20},"cost_usd":0.000503,"sources":{"system":112,"user":14,"assistant":5,"output":221,"tools":67},"miss":null,"miss_place":"","miss_usd":0.0,"saved_tokens":966,"saved_usd":{"codec":0.0012079940604751618},"potential_usd":{},"recoveries":0,"recovery_usd":0.0,"engine_ms":17.571954999766604}');
INSERT INTO "exchanges" VALUES('local','0b6aa36b2563',1798156845.0,1798156800,'','','8b3c88d3cd8b','turn',0.000257125,'{"id":"0b6aa36b2563","at":1798156845.0,"agent":"unknown","dialect":"chat","run":"","project":"","session":"","thread":"8b3c88d3cd8b","family":"1206f848a44f","step":2,"arm":null,"kind":"turn","model":"gpt-5","subscription":false,"status":200,"fault":null,"metering":"complete","usage":{"uncached":4,"cache_read":417,"cache_write_short":0,"cache_write_long":0,"output":20},"cost_usd":0.000257125,"sources":{"system":110,"user":19,"assistant":10,"output":217,"tools":65},"miss":null,"miss_place":"","miss_usd":0.0,"saved_tokens":949,"saved_usd":{"codec":0.00011862736344537814},"potential_usd":{},"recoveries":0,"recovery_usd":0.0,"engine_ms":20.958043000064208}');
INSERT INTO "exchanges" VALUES('local','d980f51de7b3',1798156850.0,1798156800,'','','8b3c88d3cd8b','continuation',0.000680125,'{"id":"d980f51de7b3","at":1798156850.0,"agent":"unknown","dialect":"chat","run":"","project":"","session":"","thread":"8b3c88d3cd8b","family":"1206f848a44f","step":3,"arm":null,"kind":"continuation","model":"gpt-5","subscription":false,"status":200,"fault":null,"metering":"complete","usage":{"uncached":342,"cache_read":421,"cache_write_short":0,"cache_write_long":0,"output":20},"cost_usd":0.000680125,"sources":{"system":94,"user":20,"assistant":14,"output":185,"read":395,"tools":56},"miss":null,"miss_place":"","miss_usd":0.0,"saved_tokens":811,"saved_usd":{"codec":0.00010142455401387512},"potential_usd":{},"recoveries":0,"recovery_usd":0.0,"engine_ms":13.397030999840354}');
INSERT INTO "exchanges" VALUES('local','ddb233aa4834',1798156855.0,1798156800,'','','8b3c88d3cd8b','turn',3.00374999999999969281e-04,'{"id":"ddb233aa4834","at":1798156855.0,"agent":"unknown","dialect":"chat","run":"","project":"","session":"","thread":"8b3c88d3cd8b","family":"1206f848a44f","step":4,"arm":null,"kind":"turn","model":"gpt-5","subscription":false,"status":200,"fault":null,"metering":"complete","usage":{"uncached":4,"cache_read":763,"cache_write_short":0,"cache_write_long":0,"output":20},"cost_usd":0.00030037499999999997,"sources":{"system":93,"user":25,"assistant":18,"output":184,"read":392,"tools":56},"miss":null,"miss_place":"","miss_usd":0.0,"saved_tokens":805,"saved_usd":{"codec":0.00010065936888454011},"potential_usd":{},"recoveries":0,"recovery_usd":0.0,"engine_ms":25.870614999803365}');
INSERT INTO "exchanges" VALUES('local','5f68ddeb5603',1798156860.0,1798156800,'','','8b3c88d3cd8b','continuation',0.000363375,'{"id":"5f68ddeb5603","at":1798156860.0,"agent":"unknown","dialect":"chat","run":"","project":"","session":"","thread":"8b3c88d3cd8b","family":"1206f848a44f","step":5,"arm":null,"kind":"continuation","model":"gpt-5","subscription":false,"status":200,"fault":null,"metering":"complete","usage":{"uncached":54,"cache_read":767,"cache_write_short":0,"cache_write_long":0,"output":20},"cost_usd":0.000363375,"sources":{"system":94,"user":28,"assistant":24,"output":186,"read":433,"tools":56},"miss":null,"miss_place":"","miss_usd":0.0,"saved_tokens":1177,"saved_usd":{"codec":0.0005533197916666666},"potential_usd":{},"recoveries":0,"recovery_usd":0.0,"engine_ms":23.152072999437223}');
INSERT INTO "exchanges" VALUES('local','3999982b0101',1798156865.0,1798156800,'','','430e3dcd2534','turn',4.36249999999999951618e-04,'{"id":"3999982b0101","at":1798156865.0,"agent":"unknown","dialect":"responses","run":"","project":"","session":"","thread":"430e3dcd2534","family":"bd0a79b1f672","step":0,"arm":null,"kind":"turn","model":"gpt-5","subscription":false,"status":200,"fault":null,"metering":"complete","usage":{"uncached":189,"cache_read":0,"cache_write_short":0,"cache_write_long":0,"output":20},"cost_usd":0.00043624999999999995,"sources":{"user":10,"system":114,"tools":65},"miss":null,"miss_place":"","miss_usd":0.0,"saved_tokens":0,"saved_usd":{},"potential_usd":{},"recoveries":0,"recovery_usd":0.0,"engine_ms":11.46183699984249}');
INSERT INTO "exchanges" VALUES('local','a3c074a0dea2',1798156870.0,1798156800,'','','430e3dcd2534','continuation',4.99874999999999885397e-04,'{"id":"a3c074a0dea2","at":1798156870.0,"agent":"unknown","dialect":"responses","run":"","project":"","session":"","thread":"430e3dcd2534","family":"bd0a79b1f672","step":1,"arm":null,"kind":"continuation","model":"gpt-5","subscription":false,"status":200,"fault":null,"metering":"complete","usage":{"uncached":221,"cache_read":189,"cache_write_short":0,"cache_write_long":0,"output":20},"cost_usd":0.0004998749999999999,"sources":{"user":13,"assistant":8,"output":220,"system":108,"tools":61},"miss":null,"miss_place":"","miss_usd":0.0,"saved_tokens":963,"saved_usd":{"codec":0.0012033096280087525},"potential_usd":{},"recoveries":0,"recovery_usd":0.0,"engine_ms":19.386539999686647}');
INSERT INTO "exchanges" VALUES('local','fcfd2aff47eb',1798156875.0,1798156800,'','','430e3dcd2534','turn',2.56249999999999967387e-04,'{"id":"fcfd2aff47eb","at":1798156875.0,"agent":"unknown","dialect":"responses","run":"","project":"","session":"","thread":"430e3dcd2534","family":"bd0a79b1f672","step":2,"arm":null,"kind":"turn","model":"gpt-5","subscription":false,"status":200,"fault":null,"metering":"complete","usage":{"uncached":4,"cache_read":410,"cache_write_short":0,"cache_write_long":0,"output":20},"cost_usd":0.00025624999999999997,"sources":{"user":19,"assistant":17,"output":214,"system":105,"tools":59},"miss":null,"miss_place":"","miss_usd":0.0,"saved_tokens":937,"saved_usd":{"codec":0.00011714715189873417},"potential_usd":{},"recoveries":0,"recovery_usd":0.0,"engine_ms":13.387556999987282}');
INSERT INTO "exchanges" VALUES('local','71a0fefbe4a8',1798156880.0,1798156800,'','','430e3dcd2534','continuation',6.76749999999999942747e-04,'{"id":"71a0fefbe4a8","at":1798156880.0,"agent":"unknown","dialect":"responses","run":"","project":"","session":"","thread":"430e3dcd2534","family":"bd0a79b1f672","step":3,"arm":null,"kind":"continuation","model":"gpt-5","subscription":false,"status":200,"fault":null,"metering":"complete","usage":{"uncached":340,"cache_read":414,"cache_write_short":0,"cache_write_long":0,"output":20},"cost_usd":0.0006767499999999999,"sources":{"user":19,"assistant":22,"output":183,"read":389,"system":89,"tools":51},"miss":null,"miss_place":"","miss_usd":0.0,"saved_tokens":800,"saved_usd":{"codec":0.00010002992087042531},"potential_usd":{},"recoveries":0,"recovery_usd":0.0,"engine_ms":11.768512999879022}');
INSERT INTO "exchanges" VALUES('local','7ed4edd2102b',1798156885.0,1798156800,'','','430e3dcd2534','turn',0.00029925,'{"id":"7ed4edd2102b","at":1798156885.0,"agent":"unknown","dialect":"responses","run":"","project":"","session":"","thread":"430e3dcd2534","family":"bd0a79b1f672","step":4,"arm":null,"kind":"turn","model":"gpt-5","subscription":false,"status":200,"fault":null,"metering":"complete","usage":{"uncached":4,"cache_read":754,"cache_write_short":0,"cache_write_long":0,"output":20},"cost_usd":0.00029925,"sources":{"user":24,"assistant":29,"output":181,"read":385,"system":88,"tools":50},"miss":null,"miss_place":"","miss_usd":0.0,"saved_tokens":791,"saved_usd":{"codec":0.00009889761673151751},"potential_usd":{},"recoveries":0,"recovery_usd":0.0,"engine_ms":9.213264999743842}');
INSERT INTO "exchanges" VALUES('local','104d08f3d0c3',1798156890.0,1798156800,'','','430e3dcd2534','continuation',0.000361,'{"id":"104d08f3d0c3","at":1798156890.0,"agent":"unknown","dialect":"responses","run":"","project":"","session":"","thread":"430e3dcd2534","family":"bd0a79b1f672","step":5,"arm":null,"kind":"continuation","model":"gpt-5","subscription":false,"status":200,"fault":null,"metering":"complete","usage":{"uncached":53,"cache_read":758,"cache_write_short":0,"cache_write_long":0,"output":20},"cost_usd":0.000361,"sources":{"user":28,"assistant":38,"output":182,"read":423,"system":89,"tools":51},"miss":null,"miss_place":"","miss_usd":0.0,"saved_tokens":1152,"saved_usd":{"codec":0.0005415657110091743},"potential_usd":{},"recoveries":0,"recovery_usd":0.0,"engine_ms":20.09383400036313}');
INSERT INTO "exchanges" VALUES('local','8bde1becd36d',1798156895.0,1798156800,'','','5d96e52feb0f','turn',2.13750000000000018544e-04,'{"id":"8bde1becd36d","at":1798156895.0,"agent":"unknown","dialect":"gemini","run":"","project":"","session":"","thread":"5d96e52feb0f","family":"ac7d1db4ae5f","step":0,"arm":null,"kind":"turn","model":"gemini-2.5-pro","subscription":false,"status":200,"fault":null,"metering":"complete","usage":{"uncached":185,"cache_read":0,"cache_write_short":0,"cache_write_long":0,"output":20},"cost_usd":0.00021375000000000002,"sources":{"user":11,"system":116,"tools":59},"miss":null,"miss_place":"","miss_usd":0.0,"saved_tokens":0,"saved_usd":{},"potential_usd":{},"recoveries":0,"recovery_usd":0.0,"engine_ms":9.365220999825397}');
INSERT INTO "exchanges" VALUES('local','085459c3b493',1798156900.0,1798156800,'','','5d96e52feb0f','continuation',0.000251625,'{"id":"085459c3b493","at":1798156900.0,"agent":"unknown","dialect":"gemini","run":"","project":"","session":"","thread":"5d96e52feb0f","family":"ac7d1db4ae5f","step":1,"arm":null,"kind":"continuation","model":"gemini-2.5-pro","subscription":false,"status":200,"fault":null,"metering":"complete","usage":{"uncached":217,"cache_read":185,"cache_write_short":0,"cache_write_long":0,"output":20},"cost_usd":0.000251625,"sources":{"user":14,"assistant":5,"output":221,"system":108,"tools":55},"miss":null,"miss_place":"","miss_usd":0.0,"saved_tokens":967,"saved_usd":{"codec":0.0007253576233183857},"potential_usd":{},"recoveries":0,"recovery_usd":0.0,"engine_ms":18.984330000421323}');
INSERT INTO "exchanges" VALUES('local','bb94c00774f3',1798156905.0,1798156800,'','','5d96e52feb0f','turn',0.00010815,'{"id":"bb94c00774f3","at":1798156905.0,"agent":"unknown","dialect":"gemini","run":"","project":"","session":"","thread":"5d96e52feb0f","family":"ac7d1db4ae5f","step":2,"arm":null,"kind":"turn","model":"gemini-2.5-pro","subscription":false,"status":200,"fault":null,"metering":"complete","usage":{"uncached":4,"cache_read":402,"cache_write_short":0,"cache_write_long":0,"output":20},"cost_usd":0.00010815,"sources":{"user":19,"assistant":10,"output":217,"system":106,"tools":54},"miss":null,"miss_place":"","miss_usd":0.0,"saved_tokens":949,"saved_usd":{"codec":0.00007118267973856208},"potential_usd":{},"recoveries":0,"recovery_usd":0.0,"engine_ms":8.593780999945011}');
INSERT INTO "exchanges" VALUES('local','e130aaccca15',1798156910.0,1798156800,'','','5d96e52feb0f','continuation',0.00035745,'{"id":"e130aaccca15","at":1798156910.0,"agent":"unknown","dialect":"gemini","run":"","project":"","session":"","thread":"5d96e52feb0f","family":"ac7d1db4ae5f","step":3,"arm":null,"kind":"continuation","model":"gemini-2.5-pro","subscription":false,"status":200,"fault":null,"metering":"complete","usage":{"uncached":336,"cache_read":406,"cache_write_short":0,"cache_write_long":0,"output":20},"cost_usd":0.00035745,"sources":{"user":19,"assistant":13,"output":183,"read":390,"system":90,"tools":46},"miss":null,"miss_place":"","miss_usd":0.0,"saved_tokens":803,"saved_usd":{"codec":0.000060194002016129024},"potential_usd":{},"recoveries":0,"recovery_usd":0.0,"engine_ms":4.383254000458692}');
INSERT INTO "exchanges" VALUES('local','1a0e1d35e8f8',1798156915.0,1798156800,'','','5d96e52feb0f','turn',0.00013365,'{"id":"1a0e1d35e8f8","at":1798156915.0,"agent":"unknown","dialect":"gemini","run":"","project":"","session":"","thread":"5d96e52feb0f","family":"ac7d1db4ae5f","step":4,"arm":null,"kind":"turn","model":"gemini-2.5-pro","subscription":false,"status":200,"fault":null,"metering":"complete","usage":{"uncached":4,"cache_read":742,"cache_write_short":0,"cache_write_long":0,"output":20},"cost_usd":0.00013365,"sources":{"user":24,"assistant":18,"output":182,"read":387,"system":89,"tools":45},"miss":null,"miss_place":"","miss_usd":0.0,"saved_tokens":796,"saved_usd":{"codec":0.00005973567164179104},"potential_usd":{},"recoveries":0,"recovery_usd":0.0,"engine_ms":5.199201000323228}');
INSERT INTO "exchanges" VALUES('local','0c07aba90f56',1798156920.0,1798156800,'','','5d96e52feb0f','continuation',0.00016695,'{"id":"0c07aba90f56","at":1798156920.0,"agent":"unknown","dialect":"gemini","run":"","project":"","session":"","thread":"5d96e52feb0f","family":"ac7d1db4ae5f","step":5,"arm":null,"kind":"continuation","model":"gemini-2.5-pro","subscription":false,"status":200,"fault":null,"metering":"complete","usage":{"uncached":48,"cache_read":746,"cache_write_short":0,"cache_write_long":0,"output":20},"cost_usd":0.00016695,"sources":{"user":28,"assistant":23,"output":183,"read":425,"system":90,"tools":46},"miss":null,"miss_place":"","miss_usd":0.0,"saved_tokens":1156,"saved_usd":{"codec":0.0003262085136406397},"potential_usd":{},"recoveries":0,"recovery_usd":0.0,"engine_ms":7.025713000075484}');
INSERT INTO "exchanges" VALUES('local','6df4d0fae7a2',1798156925.0,1798156800,'','','b73d6a7e3528','turn',9.43499999999999894306e-05,'{"id":"6df4d0fae7a2","at":1798156925.0,"agent":"unknown","dialect":"gemini","run":"","project":"","session":"","thread":"b73d6a7e3528","family":"143e37153299","step":0,"arm":null,"kind":"turn","model":"gemini-2.5-pro","subscription":true,"status":200,"fault":null,"metering":"complete","usage":{"uncached":8,"cache_read":178,"cache_write_short":0,"cache_write_long":0,"output":20},"cost_usd":0.00009434999999999999,"sources":{"user":12,"system":116,"tools":59},"miss":null,"miss_place":"","miss_usd":0.0,"saved_tokens":0,"saved_usd":{},"potential_usd":{},"recoveries":0,"recovery_usd":0.0,"engine_ms":6.108145999860426}');
INSERT INTO "exchanges" VALUES('local','a53bf0cc2c5c',1798156930.0,1798156800,'','','b73d6a7e3528','continuation',0.0002517,'{"id":"a53bf0cc2c5c","at":1798156930.0,"agent":"unknown","dialect":"gemini","run":"","project":"","session":"","thread":"b73d6a7e3528","family":"143e37153299","step":1,"arm":null,"kind":"continuation","model":"gemini-2.5-pro","subscription":true,"status":200,"fault":null,"metering":"complete","usage":{"uncached":217,"cache_read":186,"cache_write_short":0,"cache_write_long":0,"output":20},"cost_usd":0.0002517,"sources":{"user":14,"assistant":5,"output":221,"system":108,"tools":55},"miss":null,"miss_place":"","miss_usd":0.0,"saved_tokens":967,"saved_usd":{"codec":0.0007255352348993289},"potential_usd":{},"recoveries":0,"recovery_usd":0.0,"engine_ms":17.435531000046467}');
INSERT INTO "exchanges" VALUES('local','d86828f74f58',1798156935.0,1798156800,'','','b73d6a7e3528','turn',1.08224999999999987876e-04,'{"id":"d86828f74f58","at":1798156935.0,"agent":"unknown","dialect":"gemini","run":"","project":"","session":"","thread":"b73d6a7e3528","family":"143e37153299","step":2,"arm":null,"kind":"turn","model":"gemini-2.5-pro","subscription":true,"status":200,"fault":null,"metering":"complete","usage":{"uncached":4,"cache_read":403,"cache_write_short":0,"cache_write_long":0,"output":20},"cost_usd":0.00010822499999999999,"sources":{"user":20,"assistant":10,"output":217,"system":106,"tools":54},"miss":null,"miss_place":"","miss_usd":0.0,"saved_tokens":949,"saved_usd":{"codec":0.0000712028804347826},"potential_usd":{},"recoveries":0,"recovery_usd":0.0,"engine_ms":9.609394999642973}');
INSERT INTO "exchanges" VALUES('local','9f433ff3f763',1798156940.0,1798156800,'','','b73d6a7e3528','continuation',0.000357525,'{"id":"9f433ff3f763","at":1798156940.0,"agent":"unknown","dialect":"gemini","run":"","project":"","session":"","thread":"b73d6a7e3528","family":"143e37153299","step":3,"arm":null,"kind":"continuation","model":"gemini-2.5-pro","subscription":true,"status":200,"fault":null,"metering":"complete","usage":{"uncached":336,"cache_read":407,"cache_write_short":0,"cache_write_long":0,"output":20},"cost_usd":0.000357525,"sources":{"user":20,"assistant":13,"output":183,"read":391,"system":90,"tools":46},"miss":null,"miss_place":"","miss_usd":0.0,"saved_tokens":803,"saved_usd":{"codec":0.000060214425981873104},"potential_usd":{},"recoveries":0,"recovery_usd":0.0,"engine_ms":6.169487000079243}');
INSERT INTO "exchanges" VALUES('local','e6e503d25e86',1798156945.0,1798156800,'','','b73d6a7e3528','turn',1.33724999999999984287e-04,'{"id":"e6e503d25e86","at":1798156945.0,"agent":"unknown","dialect":"gemini","run":"","project":"","session":"","thread":"b73d6a7e3528","family":"143e37153299","step":4,"arm":null,"kind":"turn","model":"gemini-2.5-pro","subscription":true,"status":200,"fault":null,"metering":"complete","usage":{"uncached":4,"cache_read":743,"cache_write_short":0,"cache_write_long":0,"output":20},"cost_usd":0.00013372499999999998,"sources":{"user":25,"assistant":18,"output":182,"read":388,"system":89,"tools":45},"miss":null,"miss_place":"","miss_usd":0.0,"saved_tokens":797,"saved_usd":{"codec":0.00005975628727634194},"potential_usd":{},"recoveries":0,"recovery_usd":0.0,"engine_ms":11.316399999486748}');
INSERT INTO "exchanges" VALUES('local','b7ec725713b5',1798156950.0,1798156800,'','','b73d6a7e3528','continuation',0.000167025,'{"id":"b7ec725713b5","at":1798156950.0,"agent":"unknown","dialect":"gemini","run":"","project":"","session":"","thread":"b73d6a7e3528","family":"143e37153299","step":5,"arm":null,"kind":"continuation","model":"gemini-2.5-pro","subscription":true,"status":200,"fault":null,"metering":"complete","usage":{"uncached":48,"cache_read":747,"cache_write_short":0,"cache_write_long":0,"output":20},"cost_usd":0.000167025,"sources":{"user":28,"assistant":23,"output":183,"read":425,"system":90,"tools":46},"miss":null,"miss_place":"","miss_usd":0.0,"saved_tokens":1157,"saved_usd":{"codec":0.00032631238251879695},"potential_usd":{},"recoveries":0,"recovery_usd":0.0,"engine_ms":13.239977000012004}');
CREATE TABLE feedback (
	id INTEGER NOT NULL, 
	user TEXT NOT NULL, 
	at DOUBLE NOT NULL, 
	decision BIGINT NOT NULL, 
	source TEXT NOT NULL, 
	label TEXT NOT NULL, 
	note TEXT NOT NULL, 
	PRIMARY KEY (id)
);
CREATE TABLE handovers (
	user TEXT NOT NULL, 
	thread TEXT NOT NULL, 
	at DOUBLE NOT NULL, 
	state BLOB NOT NULL, 
	PRIMARY KEY (user, thread)
);
CREATE TABLE members (
	user TEXT NOT NULL, 
	token BLOB NOT NULL, 
	added_at DOUBLE NOT NULL, 
	revoked_at DOUBLE, 
	daily_usd DOUBLE, 
	PRIMARY KEY (user)
);
CREATE TABLE originals (
	user TEXT NOT NULL, 
	ref TEXT NOT NULL, 
	at DOUBLE NOT NULL, 
	size BIGINT NOT NULL, 
	data BLOB NOT NULL, 
	PRIMARY KEY (user, ref)
);
CREATE TABLE pauses (
	user TEXT NOT NULL, 
	at DOUBLE NOT NULL, 
	thread TEXT NOT NULL, 
	awaits_tool BOOLEAN NOT NULL, 
	seconds DOUBLE, 
	PRIMARY KEY (user, at, thread)
);
CREATE TABLE pins (
	user TEXT NOT NULL, 
	"key" BLOB NOT NULL, 
	thread TEXT NOT NULL, 
	at DOUBLE NOT NULL, 
	ref TEXT NOT NULL, 
	pin BLOB NOT NULL, 
	PRIMARY KEY (user, "key")
);
INSERT INTO "pins" VALUES('local',X'C6E6C3543D6FAB7C412CD8DCF209BE3E','e9222beefe56',1798156805.0,'',X'81A5726F75746584A56D6F64656CAF636C617564652D6F7075732D352D36A561736B6564AF636C617564652D6F7075732D352D36A96F776E5F6D6F64656CAF636C617564652D6F7075732D352D36B16F776E5F63616368655F6578706972657300');
INSERT INTO "pins" VALUES('local',X'8EC11688F216D79D33A25ADF432D36F2','e9222beefe56',1798156805.0,'',X'80');
INSERT INTO "pins" VALUES('local',X'7755B578765C5A3AFDE7EC9F91B0E777','e9222beefe56',1798156810.0,'r432418664358462',X'85A573686F776EC5035E225B736372696D703A20313032206C696E65732068696464656E2E204966206E65656465642C2072756E2060736372696D7020657870616E642072343332343138363634333538343632603B20616464203A412D4220746F207468652072656620666F72206C696E657320412D425D5C6E5B303030315D206C696E6B696E6720756E69742037206F66207468652062756E646C655C6E5B303030325D207061636B696E6720756E6974203134206F66207468652062756E646C655C6E5B303030335D207363616E6E696E6720756E6974203231206F66207468652062756E646C655C6E5B303030345D207369676E696E6720756E6974203238206F66207468652062756E646C655C6E5B303030355D20636F7079696E6720756E6974203335206F66207468652062756E646C655C6E5B303030365D206C696E6B696E6720756E6974203432206F66207468652062756E646C655C6E5BE280A6206C696E657320372D36302068696464656E5D5C6E6572726F723A20746865206C696E6B65722072616E206F7574206F66206D656D6F72795C6E5BE280A6206C696E65732036322D3130392068696464656E5D5C6E5B303131305D20636F7079696E6720756E697420373730206F66207468652062756E646C655C6E5B303131315D206C696E6B696E6720756E697420373737206F66207468652062756E646C655C6E5B303131325D207061636B696E6720756E697420373834206F66207468652062756E646C655C6E5B303131335D207363616E6E696E6720756E697420373931206F66207468652062756E646C655C6E5B303131345D207369676E696E6720756E697420373938206F66207468652062756E646C655C6E5B303131355D20636F7079696E6720756E697420383035206F66207468652062756E646C655C6E5B303131365D206C696E6B696E6720756E697420383132206F66207468652062756E646C655C6E5B303131375D207061636B696E6720756E697420383139206F66207468652062756E646C655C6E5B303131385D207363616E6E696E6720756E697420383236206F66207468652062756E646C655C6E5B303131395D207369676E696E6720756E697420383333206F66207468652062756E646C655C6E5B303132305D20636F7079696E6720756E697420383430206F66207468652062756E646C655C6E22A3726566B072343332343138363634333538343632A4676170739292073C923E6DA87265636F76657279A57368656C6CA5736176656481A5636F646563CD0431');
INSERT INTO "pins" VALUES('local',X'98E2487822406781ACC5B5B9C5C7C142','e9222beefe56',1798156815.0,'',X'81A5726F75746585A56D6F64656CAF636C617564652D6F7075732D352D36A561736B6564AF636C617564652D6F7075732D352D36A96F776E5F6D6F64656CAF636C617564652D6F7075732D352D36AA6F776E5F636163686564CD01C1B16F776E5F63616368655F65787069726573CB41DACB6CCD800000');
INSERT INTO "pins" VALUES('local',X'19906603C4B2B9F6BC6DAF72871D65C5','e9222beefe56',1798156815.0,'',X'80');
INSERT INTO "pins" VALUES('local',X'B328649EE3031EED9303D99155E80BE0','e9222beefe56',1798156820.0,'',X'80');
INSERT INTO "pins" VALUES('local',X'239EEFEB5EF4DF8A239D6C68972E0F7A','e9222beefe56',1798156825.0,'',X'81A5726F75746585A56D6F64656CAF636C617564652D6F7075732D352D36A561736B6564AF636C617564652D6F7075732D352D36A96F776E5F6D6F64656CAF636C617564652D6F7075732D352D36AA6F776E5F636163686564CD03E3B16F776E5F63616368655F65787069726573CB41DACB6CD0000000');
INSERT INTO "pins" VALUES('local',X'F0F50E54C045D33A1002E5460492B0FA','e9222beefe56',1798156825.0,'',X'80');
INSERT INTO "pins" VALUES('local',X'68D91476FE3988E7D49D67E5FD87EB7B','e9222beefe56',1798156830.0,'r653593436927780',X'85A573686F776EC496225B736372696D703A207265706561747320666F6C6465642E204F726967696E616C3A2060736372696D7020657870616E642072363533353933343336393237373830605D5C6E315C7476616C75655F31203D20636F6D7075746528312C202761206C696E65206F6620612066696C6527295C6E5BE280A6206C696E657320322D32392061732073686F776E2061626F76655D5C6E22A3726566B072363533353933343336393237373830A4676170739192021DA56E6565647391C410B328649EE3031EED9303D99155E80BE0A5736176656481A5636F646563CD01DB');
INSERT INTO "pins" VALUES('local',X'5F3DCC7B832AAEBEB610F7BA394B03BF','8b3c88d3cd8b',1798156835.0,'',X'81A5726F75746584A56D6F64656CA56770742D35A561736B6564A56770742D35A96F776E5F6D6F64656CA56770742D35B16F776E5F63616368655F6578706972657300');
INSERT INTO "pins" VALUES('local',X'2595C429D8CAB49EA4B4D07112E08B1C','8b3c88d3cd8b',1798156835.0,'',X'80');
INSERT INTO "pins" VALUES('local',X'4AA04FC305830B7BD39C09F5A1B5DD4B','8b3c88d3cd8b',1798156840.0,'r432418664358462',X'85A573686F776EC5035E225B736372696D703A20313032206C696E65732068696464656E2E204966206E65656465642C2072756E2060736372696D7020657870616E642072343332343138363634333538343632603B20616464203A412D4220746F207468652072656620666F72206C696E657320412D425D5C6E5B303030315D206C696E6B696E6720756E69742037206F66207468652062756E646C655C6E5B303030325D207061636B696E6720756E6974203134206F66207468652062756E646C655C6E5B303030335D207363616E6E696E6720756E6974203231206F66207468652062756E646C655C6E5B303030345D207369676E696E6720756E6974203238206F66207468652062756E646C655C6E5B303030355D20636F7079696E6720756E6974203335206F66207468652062756E646C655C6E5B303030365D206C696E6B696E6720756E6974203432206F66207468652062756E646C655C6E5BE280A6206C696E657320372D36302068696464656E5D5C6E6572726F723A20746865206C696E6B65722072616E206F7574206F66206D656D6F72795C6E5BE280A6206C696E65732036322D3130392068696464656E5D5C6E5B303131305D20636F7079696E6720756E697420373730206F66207468652062756E646C655C6E5B303131315D206C696E6B696E6720756E697420373737206F66207468652062756E646C655C6E5B303131325D207061636B696E6720756E697420373834206F66207468652062756E646C655C6E5B303131335D207363616E6E696E6720756E697420373931206F66207468652062756E646C655C6E5B303131345D207369676E696E6720756E697420373938206F66207468652062756E646C655C6E5B303131355D20636F7079696E6720756E697420383035206F66207468652062756E646C655C6E5B303131365D206C696E6B696E6720756E697420383132206F66207468652062756E646C655C6E5B303131375D207061636B696E6720756E697420383139206F66207468652062756E646C655C6E5B303131385D207363616E6E696E6720756E697420383236206F66207468652062756E646C655C6E5B303131395D207369676E696E6720756E697420383333206F66207468652062756E646C655C6E5B303132305D20636F7079696E6720756E697420383430206F66207468652062756E646C655C6E22A3726566B072343332343138363634333538343632A4676170739292073C923E6DA87265636F76657279A57368656C6CA5736176656481A5636F646563CD0431');
INSERT INTO "pins" VALUES('local',X'0150DED4F3FB0BCCF9112AD156D384BC','8b3c88d3cd8b',1798156845.0,'',X'81A5726F75746585A56D6F64656CA56770742D35A561736B6564A56770742D35A96F776E5F6D6F64656CA56770742D35AA6F776E5F636163686564CD01CFB16F776E5F63616368655F65787069726573CB41DACB6CD5000000');
INSERT INTO "pins" VALUES('local',X'BF42F875F1B38FA9C8F910C37E1CA230','8b3c88d3cd8b',1798156845.0,'',X'80');
INSERT INTO "pins" VALUES('local',X'938FD5D2B6D45E63AFDDE1F64139B24D','8b3c88d3cd8b',1798156850.0,'',X'80');
INSERT INTO "pins" VALUES('local',X'DF3B22FB67DF149ED45C70E3EE8382F2','8b3c88d3cd8b',1798156855.0,'',X'81A5726F75746585A56D6F64656CA56770742D35A561736B6564A56770742D35A96F776E5F6D6F64656CA56770742D35AA6F776E5F636163686564CD03F1B16F776E5F63616368655F65787069726573CB41DACB6CD7800000');
INSERT INTO "pins" VALUES('local',X'9E4F1A39E2EA7078B55B725629203915','8b3c88d3cd8b',1798156855.0,'',X'80');
INSERT INTO "pins" VALUES('local',X'28A1CB638D6378D4E4DEFC9149556292','8b3c88d3cd8b',1798156860.0,'r653593436927780',X'85A573686F776EC496225B736372696D703A207265706561747320666F6C6465642E204F726967696E616C3A2060736372696D7020657870616E642072363533353933343336393237373830605D5C6E315C7476616C75655F31203D20636F6D7075746528312C202761206C696E65206F6620612066696C6527295C6E5BE280A6206C696E657320322D32392061732073686F776E2061626F76655D5C6E22A3726566B072363533353933343336393237373830A4676170739192021DA56E6565647391C410938FD5D2B6D45E63AFDDE1F64139B24DA5736176656481A5636F646563CD01DB');
INSERT INTO "pins" VALUES('local',X'B17BEA759B3FA40C18F9D5A85C84ADD2','430e3dcd2534',1798156865.0,'',X'81A5726F75746584A56D6F64656CA56770742D35A561736B6564A56770742D35A96F776E5F6D6F64656CA56770742D35B16F776E5F63616368655F6578706972657300');
INSERT INTO "pins" VALUES('local',X'BA08B616ECD7F9ABE0DB957744D9E2FB','430e3dcd2534',1798156865.0,'',X'80');
INSERT INTO "pins" VALUES('local',X'A6F024D5C39B59234E843D701ADFEFDA','430e3dcd2534',1798156870.0,'r432418664358462',X'85A573686F776EC5035E225B736372696D703A20313032206C696E65732068696464656E2E204966206E65656465642C2072756E2060736372696D7020657870616E642072343332343138363634333538343632603B20616464203A412D4220746F207468652072656620666F72206C696E657320412D425D5C6E5B303030315D206C696E6B696E6720756E69742037206F66207468652062756E646C655C6E5B303030325D207061636B696E6720756E6974203134206F66207468652062756E646C655C6E5B303030335D207363616E6E696E6720756E6974203231206F66207468652062756E646C655C6E5B303030345D207369676E696E6720756E6974203238206F66207468652062756E646C655C6E5B303030355D20636F7079696E6720756E6974203335206F66207468652062756E646C655C6E5B303030365D206C696E6B696E6720756E6974203432206F66207468652062756E646C655C6E5BE280A6206C696E657320372D36302068696464656E5D5C6E6572726F723A20746865206C696E6B65722072616E206F7574206F66206D656D6F72795C6E5BE280A6206C696E65732036322D3130392068696464656E5D5C6E5B303131305D20636F7079696E6720756E697420373730206F66207468652062756E646C655C6E5B303131315D206C696E6B696E6720756E697420373737206F66207468652062756E646C655C6E5B303131325D207061636B696E6720756E697420373834206F66207468652062756E646C655C6E5B303131335D207363616E6E696E6720756E697420373931206F66207468652062756E646C655C6E5B303131345D207369676E696E6720756E697420373938206F66207468652062756E646C655C6E5B303131355D20636F7079696E6720756E697420383035206F66207468652062756E646C655C6E5B303131365D206C696E6B696E6720756E697420383132206F66207468652062756E646C655C6E5B303131375D207061636B696E6720756E697420383139206F66207468652062756E646C655C6E5B303131385D207363616E6E696E6720756E697420383236206F66207468652062756E646C655C6E5B303131395D207369676E696E6720756E697420383333206F66207468652062756E646C655C6E5B303132305D20636F7079696E6720756E697420383430206F66207468652062756E646C655C6E22A3726566B072343332343138363634333538343632A4676170739292073C923E6DA87265636F76657279A57368656C6CA5736176656481A5636F646563CD0431');
INSERT INTO "pins" VALUES('local',X'16B5E89EEC2E52F5582580D694D41ADC','430e3dcd2534',1798156875.0,'',X'81A5726F75746585A56D6F64656CA56770742D35A561736B6564A56770742D35A96F776E5F6D6F64656CA56770742D35AA6F776E5F636163686564CD01C9B16F776E5F63616368655F65787069726573CB41DACB6CDC800000');
INSERT INTO "pins" VALUES('local',X'245585BA840E2DA8C1B7D10AA3030A6A','430e3dcd2534',1798156875.0,'',X'80');
INSERT INTO "pins" VALUES('local',X'ECFF9540FDAC777124A082BC51278C12','430e3dcd2534',1798156880.0,'',X'80');
INSERT INTO "pins" VALUES('local',X'3E504388973B845438F11EC35094B332','430e3dcd2534',1798156885.0,'',X'81A5726F75746585A56D6F64656CA56770742D35A561736B6564A56770742D35A96F776E5F6D6F64656CA56770742D35AA6F776E5F636163686564CD03F3B16F776E5F63616368655F65787069726573CB41DACB6CDF000000');
INSERT INTO "pins" VALUES('local',X'B5CF17259DCD9E9479EFDCDF2606D174','430e3dcd2534',1798156885.0,'',X'80');
INSERT INTO "pins" VALUES('local',X'5873E03D0A0D28D5B2CB64D600ADF17E','430e3dcd2534',1798156890.0,'r653593436927780',X'85A573686F776EC496225B736372696D703A207265706561747320666F6C6465642E204F726967696E616C3A2060736372696D7020657870616E642072363533353933343336393237373830605D5C6E315C7476616C75655F31203D20636F6D7075746528312C202761206C696E65206F6620612066696C6527295C6E5BE280A6206C696E657320322D32392061732073686F776E2061626F76655D5C6E22A3726566B072363533353933343336393237373830A4676170739192021DA56E6565647391C410ECFF9540FDAC777124A082BC51278C12A5736176656481A5636F646563CD01DB');
INSERT INTO "pins" VALUES('local',X'95FEC59247C94AD7E6CB06A500B60C32','5d96e52feb0f',1798156895.0,'',X'81A5726F75746584A56D6F64656CAE67656D696E692D322E352D70726FA561736B6564AE67656D696E692D322E352D70726FA96F776E5F6D6F64656CAE67656D696E692D322E352D70726FB16F776E5F63616368655F6578706972657300');
INSERT INTO "pins" VALUES('local',X'13D8958378C8880CE8BE819619818F87','5d96e52feb0f',1798156895.0,'',X'80');
INSERT INTO "pins" VALUES('local',X'22CCE0ECA4FCC66AFD7105ECB437DDD3','5d96e52feb0f',1798156900.0,'r432418664358462',X'85A573686F776EC5035E225B736372696D703A20313032206C696E65732068696464656E2E204966206E65656465642C2072756E2060736372696D7020657870616E642072343332343138363634333538343632603B20616464203A412D4220746F207468652072656620666F72206C696E657320412D425D5C6E5B303030315D206C696E6B696E6720756E69742037206F66207468652062756E646C655C6E5B303030325D207061636B696E6720756E6974203134206F66207468652062756E646C655C6E5B303030335D207363616E6E696E6720756E6974203231206F66207468652062756E646C655C6E5B303030345D207369676E696E6720756E6974203238206F66207468652062756E646C655C6E5B303030355D20636F7079696E6720756E6974203335206F66207468652062756E646C655C6E5B303030365D206C696E6B696E6720756E6974203432206F66207468652062756E646C655C6E5BE280A6206C696E657320372D36302068696464656E5D5C6E6572726F723A20746865206C696E6B65722072616E206F7574206F66206D656D6F72795C6E5BE280A6206C696E65732036322D3130392068696464656E5D5C6E5B303131305D20636F7079696E6720756E697420373730206F66207468652062756E646C655C6E5B303131315D206C696E6B696E6720756E697420373737206F66207468652062756E646C655C6E5B303131325D207061636B696E6720756E697420373834206F66207468652062756E646C655C6E5B303131335D207363616E6E696E6720756E697420373931206F66207468652062756E646C655C6E5B303131345D207369676E696E6720756E697420373938206F66207468652062756E646C655C6E5B303131355D20636F7079696E6720756E697420383035206F66207468652062756E646C655C6E5B303131365D206C696E6B696E6720756E697420383132206F66207468652062756E646C655C6E5B303131375D207061636B696E6720756E697420383139206F66207468652062756E646C655C6E5B303131385D207363616E6E696E6720756E697420383236206F66207468652062756E646C655C6E5B303131395D207369676E696E6720756E697420383333206F66207468652062756E646C655C6E5B303132305D20636F7079696E6720756E697420383430206F66207468652062756E646C655C6E22A3726566B072343332343138363634333538343632A4676170739292073C923E6DA87265636F76657279A57368656C6CA5736176656481A5636F646563CD0431');
INSERT INTO "pins" VALUES('local',X'7EEBACA85F1D6079768668B1162158D1','5d96e52feb0f',1798156905.0,'',X'81A5726F75746585A56D6F64656CAE67656D696E692D322E352D70726FA561736B6564AE67656D696E692D322E352D70726FA96F776E5F6D6F64656CAE67656D696E692D322E352D70726FAA6F776E5F636163686564CD01BEB16F776E5F63616368655F65787069726573CB41DACB6CE4000000');
INSERT INTO "pins" VALUES('local',X'B9225C4BD5417A7AAB72E8E3C48586EE','5d96e52feb0f',1798156905.0,'',X'80');
INSERT INTO "pins" VALUES('local',X'BD3788CD94A1EB7028FF348BCF502846','5d96e52feb0f',1798156910.0,'',X'80');
INSERT INTO "pins" VALUES('local',X'615EDF6FB6C27B19EE7F6C08ED01B652','5d96e52feb0f',1798156915.0,'',X'81A5726F75746585A56D6F64656CAE67656D696E692D322E352D70726FA561736B6564AE67656D696E692D322E352D70726FA96F776E5F6D6F64656CAE67656D696E692D322E352D70726FAA6F776E5F636163686564CD03E0B16F776E5F63616368655F65787069726573CB41DACB6CE6800000');
INSERT INTO "pins" VALUES('local',X'FE627CECE2E2A3BFD64036B79923C134','5d96e52feb0f',1798156915.0,'',X'80');
INSERT INTO "pins" VALUES('local',X'7DA585A30E8BE8B684404E7D271526D7','5d96e52feb0f',1798156920.0,'r653593436927780',X'85A573686F776EC496225B736372696D703A207265706561747320666F6C6465642E204F726967696E616C3A2060736372696D7020657870616E642072363533353933343336393237373830605D5C6E315C7476616C75655F31203D20636F6D7075746528312C202761206C696E65206F6620612066696C6527295C6E5BE280A6206C696E657320322D32392061732073686F776E2061626F76655D5C6E22A3726566B072363533353933343336393237373830A4676170739192021DA56E6565647391C410BD3788CD94A1EB7028FF348BCF502846A5736176656481A5636F646563CD01DB');
INSERT INTO "pins" VALUES('local',X'47E271550090E18F2AEC9B6145D8F88A','b73d6a7e3528',1798156925.0,'',X'81A5726F75746584A56D6F64656CAE67656D696E692D322E352D70726FA561736B6564AE67656D696E692D322E352D70726FA96F776E5F6D6F64656CAE67656D696E692D322E352D70726FB16F776E5F63616368655F6578706972657300');
INSERT INTO "pins" VALUES('local',X'C20A67B8A5801E540904482038B59952','b73d6a7e3528',1798156925.0,'',X'80');
INSERT INTO "pins" VALUES('local',X'C5AEAD5F65BB13836FADB27C1E9A3545','b73d6a7e3528',1798156930.0,'r432418664358462',X'85A573686F776EC5035E225B736372696D703A20313032206C696E65732068696464656E2E204966206E65656465642C2072756E2060736372696D7020657870616E642072343332343138363634333538343632603B20616464203A412D4220746F207468652072656620666F72206C696E657320412D425D5C6E5B303030315D206C696E6B696E6720756E69742037206F66207468652062756E646C655C6E5B303030325D207061636B696E6720756E6974203134206F66207468652062756E646C655C6E5B303030335D207363616E6E696E6720756E6974203231206F66207468652062756E646C655C6E5B303030345D207369676E696E6720756E6974203238206F66207468652062756E646C655C6E5B303030355D20636F7079696E6720756E6974203335206F66207468652062756E646C655C6E5B303030365D206C696E6B696E6720756E6974203432206F66207468652062756E646C655C6E5BE280A6206C696E657320372D36302068696464656E5D5C6E6572726F723A20746865206C696E6B65722072616E206F7574206F66206D656D6F72795C6E5BE280A6206C696E65732036322D3130392068696464656E5D5C6E5B303131305D20636F7079696E6720756E697420373730206F66207468652062756E646C655C6E5B303131315D206C696E6B696E6720756E697420373737206F66207468652062756E646C655C6E5B303131325D207061636B696E6720756E697420373834206F66207468652062756E646C655C6E5B303131335D207363616E6E696E6720756E697420373931206F66207468652062756E646C655C6E5B303131345D207369676E696E6720756E697420373938206F66207468652062756E646C655C6E5B303131355D20636F7079696E6720756E697420383035206F66207468652062756E646C655C6E5B303131365D206C696E6B696E6720756E697420383132206F66207468652062756E646C655C6E5B303131375D207061636B696E6720756E697420383139206F66207468652062756E646C655C6E5B303131385D207363616E6E696E6720756E697420383236206F66207468652062756E646C655C6E5B303131395D207369676E696E6720756E697420383333206F66207468652062756E646C655C6E5B303132305D20636F7079696E6720756E697420383430206F66207468652062756E646C655C6E22A3726566B072343332343138363634333538343632A4676170739292073C923E6DA87265636F76657279A57368656C6CA5736176656481A5636F646563CD0431');
INSERT INTO "pins" VALUES('local',X'7C160740B4BCA72D263403FE6D742140','b73d6a7e3528',1798156935.0,'',X'81A5726F75746585A56D6F64656CAE67656D696E692D322E352D70726FA561736B6564AE67656D696E692D322E352D70726FA96F776E5F6D6F64656CAE67656D696E692D322E352D70726FAA6F776E5F636163686564CD01BFB16F776E5F63616368655F65787069726573CB41DACB6CEB800000');
INSERT INTO "pins" VALUES('local',X'E2A042DC335058C1D35ED122DF1C1DED','b73d6a7e3528',1798156935.0,'',X'80');
INSERT INTO "pins" VALUES('local',X'D868AB248EB2F67265C9E9FC21EBC5DC','b73d6a7e3528',1798156940.0,'',X'80');
INSERT INTO "pins" VALUES('local',X'6C383A1D8D5CBECDF16A3E74FBBFD2E1','b73d6a7e3528',1798156945.0,'',X'81A5726F75746585A56D6F64656CAE67656D696E692D322E352D70726FA561736B6564AE67656D696E692D322E352D70726FA96F776E5F6D6F64656CAE67656D696E692D322E352D70726FAA6F776E5F636163686564CD03E1B16F776E5F63616368655F65787069726573CB41DACB6CEE000000');
INSERT INTO "pins" VALUES('local',X'CCEEBD1029C215040CE66F88D5159E36','b73d6a7e3528',1798156945.0,'',X'80');
INSERT INTO "pins" VALUES('local',X'9AC7A9A0F411296AD8EAB8222DE6B0DA','b73d6a7e3528',1798156950.0,'r653593436927780',X'85A573686F776EC496225B736372696D703A207265706561747320666F6C6465642E204F726967696E616C3A2060736372696D7020657870616E642072363533353933343336393237373830605D5C6E315C7476616C75655F31203D20636F6D7075746528312C202761206C696E65206F6620612066696C6527295C6E5BE280A6206C696E657320322D32392061732073686F776E2061626F76655D5C6E22A3726566B072363533353933343336393237373830A4676170739192021DA56E6565647391C410D868AB248EB2F67265C9E9FC21EBC5DCA5736176656481A5636F646563CD01DB');
CREATE TABLE runs (
	user TEXT NOT NULL, 
	id TEXT NOT NULL, 
	at DOUBLE NOT NULL, 
	run TEXT NOT NULL, 
	ended_at DOUBLE, 
	PRIMARY KEY (user, id)
);
CREATE TABLE signs (
	user TEXT NOT NULL, 
	subject TEXT NOT NULL, 
	sign TEXT NOT NULL, 
	at DOUBLE NOT NULL, 
	PRIMARY KEY (user, subject, sign)
)
 WITHOUT ROWID

;
CREATE TABLE tallies (
	user TEXT NOT NULL, 
	day BIGINT NOT NULL, 
	model TEXT NOT NULL, 
	agent TEXT NOT NULL, 
	project TEXT NOT NULL, 
	measure TEXT NOT NULL, 
	amount DOUBLE NOT NULL, 
	PRIMARY KEY (user, day, model, agent, project, measure)
)
 WITHOUT ROWID

;
INSERT INTO "tallies" VALUES('local',1798156800,'claude-opus-5-6','unknown','','cost_usd',6.83019999999999894574e-03);
INSERT INTO "tallies" VALUES('local',1798156800,'claude-opus-5-6','unknown','','latency.10',1.0);
INSERT INTO "tallies" VALUES('local',1798156800,'claude-opus-5-6','unknown','','latency.18',1.0);
INSERT INTO "tallies" VALUES('local',1798156800,'claude-opus-5-6','unknown','','latency.7',2.0);
INSERT INTO "tallies" VALUES('local',1798156800,'claude-opus-5-6','unknown','','latency.8',1.0);
INSERT INTO "tallies" VALUES('local',1798156800,'claude-opus-5-6','unknown','','latency.9',1.0);
INSERT INTO "tallies" VALUES('local',1798156800,'claude-opus-5-6','unknown','','requests',6.0);
INSERT INTO "tallies" VALUES('local',1798156800,'claude-opus-5-6','unknown','','saved_tokens',4601.0);
INSERT INTO "tallies" VALUES('local',1798156800,'claude-opus-5-6','unknown','','saved_usd.codec',7.14806214976007082972e-03);
INSERT INTO "tallies" VALUES('local',1798156800,'claude-opus-5-6','unknown','','sources.assistant',68.0);
INSERT INTO "tallies" VALUES('local',1798156800,'claude-opus-5-6','unknown','','sources.output',970.0);
INSERT INTO "tallies" VALUES('local',1798156800,'claude-opus-5-6','unknown','','sources.read',1190.0);
INSERT INTO "tallies" VALUES('local',1798156800,'claude-opus-5-6','unknown','','sources.system',605.0);
INSERT INTO "tallies" VALUES('local',1798156800,'claude-opus-5-6','unknown','','sources.tools',292.0);
INSERT INTO "tallies" VALUES('local',1798156800,'claude-opus-5-6','unknown','','sources.user',112.0);
INSERT INTO "tallies" VALUES('local',1798156800,'claude-opus-5-6','unknown','','tokens.cache_read',2451.0);
INSERT INTO "tallies" VALUES('local',1798156800,'claude-opus-5-6','unknown','','tokens.cache_write_short',788.0);
INSERT INTO "tallies" VALUES('local',1798156800,'claude-opus-5-6','unknown','','tokens.output',120.0);
INSERT INTO "tallies" VALUES('local',1798156800,'gemini-2.5-pro','unknown','','cost_usd',0.002344125);
INSERT INTO "tallies" VALUES('local',1798156800,'gemini-2.5-pro','unknown','','latency.5',2.0);
INSERT INTO "tallies" VALUES('local',1798156800,'gemini-2.5-pro','unknown','','latency.6',3.0);
INSERT INTO "tallies" VALUES('local',1798156800,'gemini-2.5-pro','unknown','','latency.7',3.0);
INSERT INTO "tallies" VALUES('local',1798156800,'gemini-2.5-pro','unknown','','latency.8',2.0);
INSERT INTO "tallies" VALUES('local',1798156800,'gemini-2.5-pro','unknown','','latency.9',2.0);
INSERT INTO "tallies" VALUES('local',1798156800,'gemini-2.5-pro','unknown','','requests',12.0);
INSERT INTO "tallies" VALUES('local',1798156800,'gemini-2.5-pro','unknown','','saved_tokens',9344.0);
INSERT INTO "tallies" VALUES('local',1798156800,'gemini-2.5-pro','unknown','','saved_usd.codec',2.48569970146663094326e-03);
INSERT INTO "tallies" VALUES('local',1798156800,'gemini-2.5-pro','unknown','','sources.assistant',138.0);
INSERT INTO "tallies" VALUES('local',1798156800,'gemini-2.5-pro','unknown','','sources.output',1972.0);
INSERT INTO "tallies" VALUES('local',1798156800,'gemini-2.5-pro','unknown','','sources.read',2406.0);
INSERT INTO "tallies" VALUES('local',1798156800,'gemini-2.5-pro','unknown','','sources.system',1198.0);
INSERT INTO "tallies" VALUES('local',1798156800,'gemini-2.5-pro','unknown','','sources.tools',610.0);
INSERT INTO "tallies" VALUES('local',1798156800,'gemini-2.5-pro','unknown','','sources.user',234.0);
INSERT INTO "tallies" VALUES('local',1798156800,'gemini-2.5-pro','unknown','','subscription',6.0);
INSERT INTO "tallies" VALUES('local',1798156800,'gemini-2.5-pro','unknown','','tokens.cache_read',5145.0);
INSERT INTO "tallies" VALUES('local',1798156800,'gemini-2.5-pro','unknown','','tokens.output',240.0);
INSERT INTO "tallies" VALUES('local',1798156800,'gemini-2.5-pro','unknown','','tokens.uncached',1411.0);
INSERT INTO "tallies" VALUES('local',1798156800,'gpt-5','unknown','','cost_usd',0.005075875);
INSERT INTO "tallies" VALUES('local',1798156800,'gpt-5','unknown','','latency.10',2.0);
INSERT INTO "tallies" VALUES('local',1798156800,'gpt-5','unknown','','latency.20',1.0);
INSERT INTO "tallies" VALUES('local',1798156800,'gpt-5','unknown','','latency.7',1.0);
INSERT INTO "tallies" VALUES('local',1798156800,'gpt-5','unknown','','latency.8',4.0);
INSERT INTO "tallies" VALUES('local',1798156800,'gpt-5','unknown','','latency.9',4.0);
INSERT INTO "tallies" VALUES('local',1798156800,'gpt-5','unknown','','requests',12.0);
INSERT INTO "tallies" VALUES('local',1798156800,'gpt-5','unknown','','saved_tokens',9351.0);
INSERT INTO "tallies" VALUES('local',1798156800,'gpt-5','unknown','','saved_usd.codec',4.14297516700422568253e-03);
INSERT INTO "tallies" VALUES('local',1798156800,'gpt-5','unknown','','sources.assistant',185.0);
INSERT INTO "tallies" VALUES('local',1798156800,'gpt-5','unknown','','sources.output',1973.0);
INSERT INTO "tallies" VALUES('local',1798156800,'gpt-5','unknown','','sources.read',2417.0);
INSERT INTO "tallies" VALUES('local',1798156800,'gpt-5','unknown','','sources.system',1211.0);
INSERT INTO "tallies" VALUES('local',1798156800,'gpt-5','unknown','','sources.tools',706.0);
INSERT INTO "tallies" VALUES('local',1798156800,'gpt-5','unknown','','sources.user',229.0);
INSERT INTO "tallies" VALUES('local',1798156800,'gpt-5','unknown','','tokens.cache_read',5087.0);
INSERT INTO "tallies" VALUES('local',1798156800,'gpt-5','unknown','','tokens.output',240.0);
INSERT INTO "tallies" VALUES('local',1798156800,'gpt-5','unknown','','tokens.uncached',1632.0);
CREATE TABLE tool_uses (
	user TEXT NOT NULL, 
	day BIGINT NOT NULL, 
	tool TEXT NOT NULL, 
	PRIMARY KEY (user, day, tool)
)
 WITHOUT ROWID

;
CREATE INDEX decisions_by_exchange ON decisions (user, exchange);
CREATE INDEX exchanges_by_run ON exchanges (user, run, at);
CREATE INDEX exchanges_by_session ON exchanges (user, session, at);
CREATE INDEX exchanges_by_thread ON exchanges (user, thread, at);
CREATE INDEX exchanges_by_time ON exchanges (user, at);
CREATE INDEX feedback_by_decision ON feedback (user, decision);
CREATE UNIQUE INDEX members_by_token ON members (token);
DELETE FROM "sqlite_sequence";
INSERT INTO "sqlite_sequence" VALUES('decisions',41);
COMMIT;
