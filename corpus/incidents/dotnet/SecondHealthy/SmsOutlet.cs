namespace Service.Sms;

// Healthy: a semaphore lets 8 of 80 calls through at a time, and each takes 20 ms.
[Scenario("sms-outlet")]
sealed class SmsOutlet : Scenario
{
    public override void Map(WebApplication app)
    {
        var carrier = new CarrierClient();
        app.MapGet("/sms/{id}", (int id) => carrier.SendAsync(id));
    }

    public override Task Drive(Client client) => client.Keep("/sms", parallel: 80);
}

sealed class CarrierClient
{
    readonly SemaphoreSlim _slots = new(8, 8);

    public async Task<int> SendAsync(int message)
    {
        await _slots.WaitAsync();
        try
        {
            await Task.Delay(20); // Stands for the call to the carrier.
            return message;
        }
        finally
        {
            _slots.Release();
        }
    }
}
