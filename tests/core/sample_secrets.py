"""Made-up credentials, joined at run time so that no scanner finds one in the repository."""

BODY = "a1B2c3D4e5F6g7H8i9J0" * 3
PASSWORD = "hunter" + "2x9"
PEM_BEGIN = "-----BEGIN RSA " + "PRIVATE KEY-----"
PEM = f"{PEM_BEGIN}\n{BODY}\n{BODY}\nQ==\n{PEM_BEGIN.replace('BEGIN', 'END')}"

TOKENS = [
    ("aws_access_key", "AKIA" + BODY[:16].upper()),
    ("aws_access_key", "ASIA" + BODY[:16].upper()),
    ("github_token", "ghp_" + BODY[:36]),
    ("github_token", "github_pat_" + BODY[:22] + "_" + BODY),
    ("slack_token", "xoxb-" + "1234567890-" + BODY[:24]),
    ("jwt", ".".join(["eyJ" + BODY[:17], "eyJ" + BODY[:30], BODY[:43]])),
    ("private_key", PEM),
    *(
        ("api_key", prefix + BODY[:43])
        for prefix in [
            "sk-",
            "sk-proj-",
            "sk-ant-api03-",
            "rk_live_",
            "myl_",
            "AIza",
            "hf_",
            "npm_",
        ]
    ),
]

# Each holds one secret, at {}.
ASSIGNMENTS = [
    "DB_PASSWORD={}",
    "export PGPASSWORD='{}' && psql",
    "password: {}",
    "**Password:** {}",
    'clientSecret = "{}";',
    "config['api_key'] = '{}'",
    "PASSWORD_2={}",
    "Server=db;Pwd={};Database=shop",
    "GET /login?password={}&next=home",
    "postgres://app:{}@db.example.com/shop",
    "redis://:{}@cache:6379",
    "Authorization: Bearer {}",
    'curl -H "authorization: Basic {}" host',
    "X-Api-Key: {}",
    "curl -u admin:{} host",
    "mysql --password {} shop",
    "<password>{}</password>",
    "my password is {} thanks",
    "token=login(password={})",
    'the log was cut at password="{}',
    'sent {{\\"password\\": \\"{}\\"}}',
]

PLACEHOLDERS = [
    "password=<your-password>",
    "export API_KEY=$TOKEN",
    'password: "${DB_PASSWORD}"',
    "token: ${{ secrets.GITHUB_TOKEN }}",
    'token = os.environ["TOKEN"]',
    "API_KEY=os.getenv('API_KEY')",
    "const apiKey = process.env.API_KEY;",
    "stakingToken = IERC20(_stakingToken);",
    "connect(user=user, password=password, token=access_token)",
    "login(email: string, password: string): Promise<User>",
    'pw = input("Password: "); print("done")',
    "Authorization: Bearer YOUR_API_KEY",
    "Authorization: Bearer $TOKEN",
    "postgres://app:${PASSWORD}@db.example.com/shop",
    "Password: must have twelve characters",
    "The password is incorrect.",
    "Use bearer authentication.",
    "password=********",
    "max_tokens=100000 next_page_token=abc123def456 PWD=/srv/app",
    "sk-learn-v2-model-selection",
    "ghp_" + "x" * 36,
]
