def test_pull_doctor_and_gc(cli, ws, trained):
    assert "4 copied" in cli(f"pull {trained.folder.root}").out
    assert "Nothing is wrong" in cli("doctor").out
    assert "Nothing was freed. To do it, add --yes." in cli("gc --keep 1").out
    freed = cli("gc --keep 1 --yes --json")["runs"]
    assert len(freed) == cli("leaderboard").out.count("∅") - 1 >= 2

    ws.find("a").path("oof/index.json").unlink()
    assert "oof/index.json is missing" in cli("doctor", code=1).out
    assert "no mlflow.db" in cli("pull nowhere", code=1).err
