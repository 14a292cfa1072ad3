Console.WriteLine($"{{\"major\": {Environment.Version.Major}}}");
Console.ReadLine();
