-- A dump of a cache that commit 80607e1 wrote, against tests/mock_server.py.
PRAGMA user_version = 1;
BEGIN TRANSACTION;
CREATE TABLE entries (key TEXT PRIMARY KEY, value TEXT NOT NULL);
INSERT INTO "entries" VALUES('server http://127.0.0.1/v1 m','{"dialect": {"cap": "max_tokens", "alternatives": 20, "temperature": true, "seed": true, "system_role": true, "thinks": false}, "served": "mock", "fingerprints": ["fp_1"]}');
INSERT INTO "entries" VALUES('8a7dce0148e989dee246570867b0a05dd986c3030a9f11da33fe294be5f25850','{"status": "ok", "probabilities": {"Yes": 0.75, "No": 0.25}, "mass": 1.0, "text": null}');
INSERT INTO "entries" VALUES('69c9133a5ebcfd90b79005e38183451ed11cb2bdc65b8886c47d4d8b1192c3ce','{"status": "ok", "probabilities": {"Yes": 0.10000000000000002, "No": 0.9}, "mass": 1.0, "text": null}');
INSERT INTO "entries" VALUES('265b4d04224862f3591f50f5159116e452fb3e60b724ad523a42d3c104dc68cb','{"status": "ok", "probabilities": null, "mass": null, "text": "[THINK]Hm.[/THINK]Because."}');
INSERT INTO "entries" VALUES('a18d868ec15a7d32d4fca5e018d664046f6b70e5f613e9467e03bfa03a0225ac','{"status": "refused", "probabilities": null, "mass": null, "text": null}');
INSERT INTO "entries" VALUES('863fcf58867873010b62c1c59c616cf987b04c0fa7ee05fc7e7144c25fe81be3','{"status": "ok", "probabilities": null, "mass": null, "text": "Yes"}');
INSERT INTO "entries" VALUES('ee6d50a1c8d9fb5f3a7b574ee2c48d544e276d068057c38c8a07a604544e0030','{"status": "ok", "probabilities": null, "mass": null, "text": "Yes"}');
INSERT INTO "entries" VALUES('abe8bd97e7d5a267455b73acb83b241d474e96b5be84d2b7b3bc8755ca1ed229','{"status": "ok", "probabilities": null, "mass": null, "text": "Yes"}');
INSERT INTO "entries" VALUES('ece47d00e7edc75135f61eeea92a0933b13f07cdfae903a3fd850837249680c3','{"status": "ok", "probabilities": {"Yes": 0.75, "No": 0.25}, "mass": 1.0, "text": "Yes"}');
INSERT INTO "entries" VALUES('server http://127.0.0.1/team7/v1 m','{"dialect": {"cap": "max_tokens", "alternatives": 20, "temperature": true, "seed": true, "system_role": true, "thinks": false}, "served": "mock", "fingerprints": ["fp_1"]}');
INSERT INTO "entries" VALUES('d33b963142fd61a52f667172f846023bdc04fbc318d9b437c35bfd0acf4ba073','{"status": "ok", "probabilities": {"Yes": 0.75, "No": 0.25}, "mass": 1.0, "text": null}');
COMMIT;
